/* A whole upstream allocation, and the size classes that such blocks come in. */
#pragma once

#include "base/compiler.h"
#include "base/table.h"

/* The classes are the sizes that the driver rounds to anyway, so they waste nothing: steps of
 * 512 B up to 1 MiB, packed into shared pages, and whole 2 MiB pages above that. */
#define MW_SMALL_GRAIN UINT64_C(512)
#define MW_SMALL_LIMIT MW_MIB
#define MW_DEVICE_PAGE (2 * MW_MIB)

enum { MW_LAST_SMALL_CLASS = MW_SMALL_LIMIT / MW_SMALL_GRAIN, MW_CLASS_COUNT = 1 << 18 };

/* 508 GiB. A larger request goes straight upstream. */
#define MW_LARGEST_BLOCK ((MW_CLASS_COUNT - 1 - MW_LAST_SMALL_CLASS) * MW_DEVICE_PAGE)

/* For 1 <= size <= MW_LARGEST_BLOCK. No class is 0. */
static inline uint32_t mw_class_of(uint64_t size)
{
    if (size <= MW_SMALL_LIMIT)
        return (uint32_t)((size + MW_SMALL_GRAIN - 1) / MW_SMALL_GRAIN);
    return MW_LAST_SMALL_CLASS + (uint32_t)((size + MW_DEVICE_PAGE - 1) / MW_DEVICE_PAGE);
}

static inline uint64_t mw_rounded_size(uint64_t size)
{
    return mw_round_up(size, size <= MW_SMALL_LIMIT ? MW_SMALL_GRAIN : MW_DEVICE_PAGE);
}

/* A page that small blocks share. The driver gets it back only when all of them are gone. */
struct mw_page {
    struct mw_table_node node; /* keyed by page number */
    uint32_t blocks, blocks_in_use;
};

struct mw_ring {
    struct mw_ring *previous, *next;
};

enum mw_block_state {
    MW_BLOCK_LIVE,     /* the program's */
    MW_BLOCK_SETTLING, /* freed, while its thread waits for the GPU */
    MW_BLOCK_IDLE,     /* cached, and in the idle index */
};

struct mw_block {
    struct mw_table_node node; /* keyed by address */
    uint64_t size;             /* of its class */
    uint64_t requested;        /* what its latest owner asked for */
    uint64_t slack;            /* size less the request's class; 0 while idle */
    struct mw_page *page;      /* NULL unless it is small */
    uint32_t size_class;
    uint16_t label;
    uint8_t state;
    bool reusable; /* false once anything but this process can refer to it */

    /* The idle index's: the list and the band that it belongs to, and its places in them. */
    struct mw_block **list;
    struct mw_ring *band;
    struct mw_block *next_in_class, **link_in_class;
    struct mw_ring in_band;
    uint64_t idle_since_tick, idle_since_ms;
};
