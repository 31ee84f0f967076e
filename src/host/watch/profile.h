/* The sampled blocks that are live, and the sums for the places that made them. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "base/compiler.h"
#include "board/board.h"

enum { MW_BUCKETS = 192, MW_FILTER_BITS = 13 };

struct mw_sampled {
    uint64_t address, size;
    uint64_t weight; /* the bytes that it stands for */
    unsigned bucket;
    enum mw_host_kind kind;
};

/* Estimated bytes. */
extern MW_HIDDEN _Atomic(uint64_t) mw_profile_live;

/* Set when a sample of that bucket is freed. */
extern MW_HIDDEN atomic_bool mw_profile_deaths[MW_BUCKETS];
/* The weight of its live samples. */
extern MW_HIDDEN _Atomic(uint64_t) mw_profile_held[MW_BUCKETS];

/* How many samples have an address with that hash. One that is full stays so. */
extern MW_HIDDEN _Atomic(uint8_t) mw_profile_filter[1 << MW_FILTER_BITS];

void mw_profile_start(void);

/* False if it was not taken. `caller` is a return address, or NULL. */
bool mw_profile_add(const struct mw_sampled *sample, const void *caller);
void mw_profile_remove(const void *block);

static inline _Atomic(uint8_t) *mw_profile_slot(uint64_t address)
{
    return &mw_profile_filter[address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - MW_FILTER_BITS)];
}

/* Before the address can go to another owner. */
static inline void mw_profile_forget(const void *block)
{
    if (MW_UNLIKELY(atomic_load_explicit(mw_profile_slot((uintptr_t)block), memory_order_relaxed)))
        mw_profile_remove(block);
}

/* It changes under the reader, as it does under another process. NULL before the first sample. */
const struct mw_board *mw_profile_board(void);

/* Keeps a copy up to date in that shared memory from now on. A forked child has none. */
void mw_profile_mirror(struct mw_board *shared);
