/* The arena's state, and the transitions that keep its totals true. Outside this folder, only
 * hit.h may be used to reach it. All of these functions need the arena's lock. */
#pragma once

#include "arena/arena.h"
#include "arena/budget.h"
#include "arena/idle.h"
#include "base/lock.h"

/* Invariants, which mw_arena_verify() checks by these names:
 *   sized:   a block has its class's size, which covers the request
 *   indexed: the idle index holds every idle block, in order of age, and they are reusable
 *   paged:   a page counts the small blocks on it, and is dropped with the last
 *   totals:  live, held, idle, slack and small are the sums over the blocks and pages */
struct mw_arena {
    struct mw_lock lock;
    unsigned frozen;
    unsigned settling; /* threads in upstream's settle */
    unsigned evicting; /* blocks out of the table but not yet freed upstream */
    bool missed;       /* since headroom was last checked */
    uint64_t epoch;    /* advances at each freeze and thaw */
    uint64_t wipes; /* advances when all blocks are dropped, which invalidates pointers to them */
    uint64_t slack; /* by how much blocks in use are larger than their requests' classes */
    uint64_t most_held;                /* what leaves the headroom, as of that check */
    uint64_t small_held, small_in_use; /* the sizes of the blocks on shared pages */
    uint64_t misses;
    uint64_t clock_ms; /* read only off the fast path, so it may lag */
    const struct mw_upstream *upstream;
    void *owner;
    struct mw_arena_stats stats; /* but for `requests` and `cached`, which are derived */
    struct mw_table blocks, pages;
    struct mw_idle idle;
    struct mw_budget budget;
    uint64_t busy_until_ms;
};

/* Idle small blocks count even on a page in use: they make the driver open further pages. */
static inline uint64_t mw_ledger_cached(const struct mw_arena *arena)
{
    return mw_max(arena->stats.idle, arena->idle.bytes);
}

static inline void mw_ledger_begin_use(struct mw_arena *arena, struct mw_block *block,
                                       uint64_t requested)
{
    block->label = 0;
    block->state = MW_BLOCK_LIVE;
    block->requested = requested;
    arena->stats.live += requested;
    if (MW_UNLIKELY(arena->stats.live > arena->stats.peak_live))
        arena->stats.peak_live = arena->stats.live;
    if (!block->page) {
        arena->stats.idle -= block->size;
        return;
    }
    arena->small_in_use += block->size;
    if (block->page->blocks_in_use++ == 0)
        arena->stats.idle -= MW_DEVICE_PAGE;
}

static inline void mw_ledger_end_use(struct mw_arena *arena, struct mw_block *block)
{
    if (MW_UNLIKELY(block->slack)) {
        arena->slack -= block->slack;
        block->slack = 0;
    }
    arena->stats.live -= block->requested;
    if (!block->page) {
        arena->stats.idle += block->size;
        return;
    }
    arena->small_in_use -= block->size;
    if (--block->page->blocks_in_use == 0)
        arena->stats.idle += MW_DEVICE_PAGE;
}

static inline void mw_ledger_begin_idle(struct mw_arena *arena, struct mw_block *block)
{
    block->state = MW_BLOCK_IDLE;
    block->idle_since_ms = arena->clock_ms;
    mw_idle_add(&arena->idle, block);
}

/* Enters a block that upstream has just issued; begin_use or begin_idle must follow. Returns NULL
 * if it cannot be tracked, which is safe: its free is then passed on. */
struct mw_block *mw_ledger_add(struct mw_arena *arena, uint64_t address, uint64_t size);

/* Drops a block in any state. */
void mw_ledger_remove(struct mw_arena *arena, struct mw_block *block);
void mw_ledger_wipe(struct mw_arena *arena);

/* These three are eviction's, in evict.c. They drop the lock and take it again. */
void mw_evict_after_free(struct mw_arena *arena);
void mw_evict_after_settle(struct mw_arena *arena);
void mw_evict_before_miss(struct mw_arena *arena, uint64_t requested, uint64_t block_size);
