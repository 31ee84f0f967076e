/* One GPU as this process uses it, over all its contexts and every kind of allocation. */
#pragma once

#include "base/table.h"
#include "gpu/context/arenas.h"
#include "gpu/driver/nvml.h"

/* Each part is written by the one file that it names. */
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): there is one for each GPU
struct mw_card {
    /* card.c. The first three are set once, before the card is open. */
    int device;
    uint64_t capacity;
    const char *uuid;
    atomic_bool is_open, is_surveyed;
    /* In use on the card and not counted here: when the first context was new, and lately. */
    _Atomic(uint64_t) first_uncounted, uncounted;

    struct mw_ceiling {             /* limit.c */
        _Atomic(uint64_t) overhead; /* of contexts and code; measured under --limit only */
        _Atomic(uint64_t) claimed;
        atomic_uint new_contexts; /* whose overhead has yet to be measured */
        struct mw_lock lock;      /* guards the rest, and is only ever tried */
        bool awaits_answer;
        atomic_uint own_pid; /* as NVML knows it; may be read without the lock */
        struct mw_nvml_query *query;
        uint64_t asked_ms, counted;
    } ceiling;

    struct mw_stock { /* reserve.c */
        _Atomic(uint64_t) piece_size;
        _Atomic(struct mw_context *) owner; /* of the plain blocks */
        atomic_bool is_virtual, has_begun, is_balancing;
        atomic_uint making_room; /* threads that give up memory for a call that is waiting for it */
        struct mw_lock lock;     /* guards the pieces */
        uint64_t *pieces;
        _Atomic(size_t) count;
        size_t capacity;
    } stock;

    struct mw_outside {                   /* outside.c */
        _Atomic(uint64_t) bytes, managed; /* the second is part of the first */
        struct mw_lock lock;
        struct mw_table blocks;
        uint64_t peak;
    } outside;

    struct mw_pitches { /* pitches.c */
        struct mw_lock lock;
        struct mw_table known;
    } pitches;

    struct mw_graphs { /* hooks/graphs.c */
        _Atomic(uint64_t) count, bytes;
        _Atomic(uint32_t) site; /* of the latest */
    } graphs;

    atomic_bool uses_pools;    /* pools.c */
    _Atomic(uint64_t) spilled; /* request/spill.c */
};

/* One allocation of device memory, on the stack of the thread that asks for it. */
struct mw_request {
    struct mw_card *card; /* NULL if it cannot be tracked */
    uint64_t claimed;     /* under --limit */
    bool reached_driver;
};

/* Call it once for each device, and from one thread at a time. */
void mw_card_open(int device, uint64_t capacity, const char *uuid);

/* As NVML spells it. Empty if the driver does not say. */
void mw_read_uuid(int device, char text[MW_UUID_BYTES]);

/* NULL for a device that has not been entered, or cannot be tracked. */
struct mw_card *mw_card_find(int device);

/* The next card that has been opened. Start with NULL. */
struct mw_card *mw_next_card(const struct mw_card *card);

#define MW_EACH_CARD(card) \
    for (struct mw_card * (card) = mw_next_card(NULL); (card); (card) = mw_next_card(card))

struct mw_usage {
    uint64_t live, cached;
    uint64_t requests, hits, launches;
    uint64_t arena_peak;
};
struct mw_usage mw_card_usage(const struct mw_card *card);

/* What --reserve holds beside that. */
static inline uint64_t mw_card_stock(const struct mw_card *card)
{
    return card->stock.count * card->stock.piece_size;
}

/* Asks the driver how much of the card is in use. False if it does not say. */
bool mw_card_survey(struct mw_card *card, size_t *available);

/* A guess at the overhead, from what was not counted at the start. */
uint64_t mw_card_usual_overhead(const struct mw_card *card);
