/* A cache hit and its free, inline for the one caller whose speed matters. The functions of
 * arena.h do the same and handle every other case. */
#pragma once

#include "arena/ledger.h"

MW_INLINE uint64_t mw_arena_serve(struct mw_arena *arena, struct mw_block *block, uint64_t size)
{
    /* Anything else would give one block to two owners. */
    MW_CHECK(block->state == MW_BLOCK_IDLE);
    mw_idle_remove(&arena->idle, block);
    mw_ledger_begin_use(arena, block, size);
    arena->stats.hits++;
    return block->node.key;
}

/* Serves an idle block of the size's own class, if there is one. */
MW_INLINE bool mw_arena_hit(struct mw_arena *arena, uint64_t size, uint64_t *address)
{
    mw_lock(&arena->lock);
    struct mw_block *block = mw_idle_newest(&arena->idle, mw_class_of(size));
    if (MW_UNLIKELY(!block || arena->frozen)) {
        mw_unlock(&arena->lock);
        return false;
    }
    uint64_t served = mw_arena_serve(arena, block, size);
    mw_unlock(&arena->lock);
    *address = served;
    return true;
}

/* The rare ends of a free. Each is entered with the lock held, and drops it. */

/* `block` is NULL if its record has been wiped. Returns upstream's status. */
MW_COLD int mw_arena_free_really(struct mw_arena *arena, struct mw_block *block, uint64_t address);
void mw_arena_cache_and_trim(struct mw_arena *arena, struct mw_block *block);

/* mw_arena_free(), with settle(argument) in place of the upstream's own settle. */
MW_INLINE enum mw_ownership mw_arena_free_with(struct mw_arena *arena, uint64_t address,
                                               int *status, bool (*settle)(void *), void *argument)
{
    mw_lock(&arena->lock);
    struct mw_block *block = mw_table_find(&arena->blocks, address);
    if (MW_UNLIKELY(!block || block->state != MW_BLOCK_LIVE)) {
        mw_unlock(&arena->lock);
        return block ? MW_ALREADY_FREE : MW_NOT_OURS;
    }

    bool settled = false;
    if (MW_LIKELY(block->reusable && !arena->frozen && arena->budget.base)) {
        uint64_t wipes = arena->wipes;
        block->state = MW_BLOCK_SETTLING;
        arena->settling++;
        mw_unlock(&arena->lock);
        settled = settle(argument);
        mw_lock(&arena->lock);
        arena->settling--;
        if (MW_UNLIKELY(wipes != arena->wipes))
            block = NULL;
    }
    if (MW_UNLIKELY(!settled || !block || !block->reusable || arena->frozen)) {
        *status = mw_arena_free_really(arena, block, address);
        return MW_IN_USE;
    }

    mw_ledger_end_use(arena, block);
    arena->stats.frees_cached++;
    /* Within the base, and within any footprint limit: the common case needs no clock. */
    if (MW_LIKELY(arena->stats.idle <= arena->budget.base &&
                  arena->idle.bytes + block->size <= arena->budget.base &&
                  arena->stats.held <= arena->stats.peak_live + arena->budget.spare &&
                  arena->small_held - arena->small_in_use <= arena->budget.small_idle_limit)) {
        mw_ledger_begin_idle(arena, block);
        mw_unlock(&arena->lock);
    } else {
        mw_arena_cache_and_trim(arena, block);
    }
    *status = 0;
    return MW_IN_USE;
}
