/* The `blocks` arena: a thread-safe cache in which every pointer is one whole upstream allocation.
 * Its lock is never held across an upstream call. */
#pragma once

#include "arena/block.h"

/* The first three return 0 or the upstream's own error code, which the arena passes on. */
struct mw_upstream {
    int (*alloc)(void *owner, void *request, uint64_t size, uint64_t *address);
    /* The program's own free, exactly as it would have been made. */
    int (*free)(void *owner, uint64_t address);
    /* A free on the arena's behalf, from any thread. */
    int (*evict)(void *owner, uint64_t address);
    /* Waits as a real free would. False means that the block must really be freed. */
    bool (*settle)(void *owner);
    /* It may order later work after the pending work instead, so a free must not block. */
    bool settle_may_not_wait;
    /* True if no work is pending, and then none starts until end_quiet. Never blocks. */
    bool (*begin_quiet)(void *owner);
    void (*end_quiet)(void *owner);
    /* How far free memory is below the headroom that the process should have. */
    uint64_t (*lacks_headroom)(void *owner);
    uint64_t (*milliseconds)(void);
    int out_of_memory;
};

struct mw_arena_stats {
    uint64_t requests, hits;
    uint64_t frees_cached, evictions;
    uint64_t live, peak_live; /* as requested */
    uint64_t held, peak_held; /* taken from upstream, in whole pages */
    uint64_t idle;            /* the part of `held` that eviction would return */
    uint64_t cached;          /* that, or the sum of the idle blocks if it is more */
};

static inline void mw_add_stats(struct mw_arena_stats *sum, struct mw_arena_stats more)
{
    sum->requests += more.requests;
    sum->hits += more.hits;
    sum->frees_cached += more.frees_cached;
    sum->evictions += more.evictions;
    sum->live += more.live;
    sum->peak_live += more.peak_live;
    sum->held += more.held;
    sum->peak_held += more.peak_held;
    sum->idle += more.idle;
    sum->cached += more.cached;
}

struct mw_arena;

/* Returns NULL if there is no memory for the bookkeeping. */
struct mw_arena *mw_arena_create(const struct mw_upstream *upstream, void *owner);
void mw_arena_destroy(struct mw_arena *arena);

/* Replaces the learning cache by a fixed limit on idle memory. */
void mw_arena_set_cache_limit(struct mw_arena *arena, uint64_t limit);

/* The size of the card. The smaller it is, the fewer small blocks are kept. */
void mw_arena_set_capacity(struct mw_arena *arena, uint64_t capacity);

/* For 1 <= size <= MW_LARGEST_BLOCK. Out of memory, it tries a larger idle block but evicts
 * nothing: the caller knows which other arenas share the device. `request` is only passed on. */
int mw_arena_alloc(struct mw_arena *arena, void *request, uint64_t size, uint64_t *address);

/* Counts a block that the caller got from upstream itself. It will never be cached. `epoch` is
 * mw_arena_epoch() from before that call. */
void mw_arena_adopt(struct mw_arena *arena, uint64_t address, uint64_t size, uint64_t epoch);
uint64_t mw_arena_epoch(struct mw_arena *arena);

enum mw_ownership {
    MW_NOT_OURS, /* no block starts there */
    MW_IN_USE,
    MW_ALREADY_FREE,
};

/* Frees the block if it is MW_IN_USE, and then sets `*status`. */
enum mw_ownership mw_arena_free(struct mw_arena *arena, uint64_t address, int *status);

/* Whether some free is in upstream's settle. Any later settle sees what the caller has stored. */
bool mw_arena_is_settling(struct mw_arena *arena);

/* Stops counting the block if it is MW_IN_USE: the caller will free it by other means. */
enum mw_ownership mw_arena_disown(struct mw_arena *arena, uint64_t address, uint64_t *requested);

enum mw_ownership mw_arena_find(struct mw_arena *arena, uint64_t address, uint64_t *requested);

/* Gives a block in use a number of the caller's. It is 0 until then. */
void mw_arena_label(struct mw_arena *arena, uint64_t address, uint16_t label);

/* Visits the blocks in use, with the lock held. */
typedef void mw_block_visitor(void *data, uint32_t label, uint64_t requested);
void mw_arena_each(struct mw_arena *arena, mw_block_visitor *visit, void *data);

/* The block's next free will be a real one. */
void mw_arena_forbid_reuse(struct mw_arena *arena, uint64_t address);
void mw_arena_forbid_all_reuse(struct mw_arena *arena); /* of those now in use */

/* Evicts as little as returns `bytes` upstream. Returns how much that was. */
uint64_t mw_arena_release(struct mw_arena *arena, uint64_t bytes);

/* Waits for other threads' evictions and for a thaw. */
void mw_arena_await_evictions(struct mw_arena *arena);

/* Evicts what has lain idle too long, if that adds no wait. Call it once a second. */
void mw_arena_expire(struct mw_arena *arena);

/* Brackets an upstream call that may free every block. In between, nothing is served, cached or
 * evicted. Freezing returns the address of some block, idle if possible, or 0. */
uint64_t mw_arena_freeze(struct mw_arena *arena);
void mw_arena_thaw(struct mw_arena *arena, bool blocks_are_gone);

/* Safe in a signal handler. */
struct mw_arena_stats mw_arena_stats(struct mw_arena *arena);

/* Returns the name of the first broken invariant, or NULL. */
const char *mw_arena_verify(struct mw_arena *arena);
