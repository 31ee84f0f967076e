/* Serving and taking back blocks. */
#include "arena/hit.h"
#include "base/system.h"

struct mw_arena *mw_arena_create(const struct mw_upstream *upstream, void *owner)
{
    struct mw_arena *arena = mw_map(sizeof *arena);

    if (!arena)
        return NULL;
    arena->upstream = upstream;
    arena->owner = owner;
    arena->blocks.record_size = sizeof(struct mw_block);
    arena->pages.record_size = sizeof(struct mw_page);
    arena->budget.base = MW_BASE_CACHE;
    arena->budget.learns = true;
    arena->most_held = UINT64_MAX;
    mw_biased_init(&arena->lock);
    mw_idle_init(&arena->idle);
    return arena;
}

void mw_arena_destroy(struct mw_arena *arena)
{
    mw_ledger_wipe(arena);
    mw_unmap(arena, sizeof *arena);
}

void mw_arena_set_cache_limit(struct mw_arena *arena, uint64_t limit)
{
    mw_biased_lock(&arena->lock);
    arena->budget.base = limit;
    arena->budget.learns = false;
    mw_biased_unlock(&arena->lock);
}

/* The smallest idle block that covers `size` and wastes little. */
static struct mw_block *larger_block(struct mw_arena *arena, uint64_t size, bool out_of_memory)
{
    struct mw_block *block = mw_idle_smallest_from(&arena->idle, mw_class_of(size));

    if (!block || arena->frozen)
        return NULL;
    uint64_t waste = block->size - mw_rounded_size(size);
    if (!out_of_memory && waste > size / 2)
        return NULL;
    if (waste &&
        arena->slack + waste > mw_budget_slack_limit(arena->stats.peak_live, out_of_memory))
        return NULL;
    return block;
}

static void enter_live_block(struct mw_arena *arena, uint64_t address, uint64_t size,
                             uint64_t epoch, bool reusable)
{
    /* The block may have died with its context since upstream issued it. */
    if (arena->frozen || epoch != arena->epoch)
        return;
    struct mw_block *block = mw_ledger_add(arena, address, size);
    if (block) {
        block->reusable = reusable;
        mw_ledger_begin_use(arena, block, size);
    }
}

int mw_arena_alloc(struct mw_arena *arena, uint64_t size, uint64_t *address)
{
    const struct mw_upstream *upstream = arena->upstream;
    int status = 0;

    mw_biased_lock(&arena->lock);
    struct mw_block *block = larger_block(arena, size, false);
    if (!block) {
        arena->clock_ms = upstream->milliseconds();
        mw_budget_note_miss(&arena->budget, mw_rounded_size(size), arena->stats.peak_live,
                            arena->clock_ms);
        mw_evict_before_miss(arena, size);

        uint64_t epoch = arena->epoch;
        mw_biased_unlock(&arena->lock);
        status = upstream->alloc(arena->owner, mw_rounded_size(size), address);
        mw_biased_lock(&arena->lock);
        if (status == 0) {
            arena->misses++;
            arena->missed = true;
            enter_live_block(arena, *address, size, epoch, true);
        } else if (status == upstream->out_of_memory) {
            /* Memory that we release, a neighbour may take before we get it back. */
            block = larger_block(arena, size, true);
        }
    }
    if (block) {
        block->slack = block->size - mw_rounded_size(size);
        arena->slack += block->slack;
        *address = mw_arena_serve(arena, block, size);
        status = 0;
    }
    mw_biased_unlock(&arena->lock);
    return status;
}

uint64_t mw_arena_epoch(struct mw_arena *arena)
{
    mw_biased_lock(&arena->lock);
    uint64_t epoch = arena->epoch;
    mw_biased_unlock(&arena->lock);
    return epoch;
}

void mw_arena_adopt(struct mw_arena *arena, uint64_t address, uint64_t size, uint64_t epoch)
{
    mw_biased_lock(&arena->lock);
    arena->misses++;
    enter_live_block(arena, address, size, epoch, false);
    mw_biased_unlock(&arena->lock);
}

static enum mw_ownership ownership_of(const struct mw_block *block)
{
    if (!block)
        return MW_NOT_OURS;
    return block->state == MW_BLOCK_LIVE ? MW_IN_USE : MW_ALREADY_FREE;
}

int mw_arena_free_really(struct mw_arena *arena, struct mw_block *block, uint64_t address)
{
    uint64_t requested = block ? block->requested : 0, epoch = arena->epoch;

    /* The record goes first, because another thread may be given the address at once. */
    if (block)
        mw_ledger_remove(arena, block);
    mw_biased_unlock(&arena->lock);
    int status = arena->upstream->free(arena->owner, address);
    mw_biased_lock(&arena->lock);
    if (status == 0)
        mw_evict_after_free(arena);
    else if (requested && !mw_table_find(&arena->blocks, address))
        enter_live_block(arena, address, requested, epoch, false);
    mw_biased_unlock(&arena->lock);
    return status;
}

void mw_arena_cache_and_trim(struct mw_arena *arena, struct mw_block *block)
{
    arena->clock_ms = arena->upstream->milliseconds();
    mw_ledger_begin_idle(arena, block);
    mw_evict_after_free(arena);
    mw_biased_unlock(&arena->lock);
}

enum mw_ownership mw_arena_free(struct mw_arena *arena, uint64_t address, int *status)
{
    return mw_arena_free_with(arena, address, status, arena->upstream->settle, arena->owner);
}

bool mw_arena_is_settling(struct mw_arena *arena)
{
    mw_biased_lock(&arena->lock);
    bool settling = arena->settling;
    mw_biased_unlock(&arena->lock);
    return settling;
}

static enum mw_ownership look_up(struct mw_arena *arena, uint64_t address, uint64_t *requested,
                                 bool disown)
{
    mw_biased_lock(&arena->lock);
    struct mw_block *block = mw_table_find(&arena->blocks, address);
    enum mw_ownership ownership = ownership_of(block);
    if (ownership == MW_IN_USE) {
        *requested = block->requested;
        if (disown)
            mw_ledger_remove(arena, block);
    }
    mw_biased_unlock(&arena->lock);
    return ownership;
}

enum mw_ownership mw_arena_disown(struct mw_arena *arena, uint64_t address, uint64_t *requested)
{
    return look_up(arena, address, requested, true);
}

enum mw_ownership mw_arena_find(struct mw_arena *arena, uint64_t address, uint64_t *requested)
{
    return look_up(arena, address, requested, false);
}

void mw_arena_forbid_reuse(struct mw_arena *arena, uint64_t address)
{
    mw_biased_lock(&arena->lock);
    struct mw_block *block = mw_table_find(&arena->blocks, address);
    if (block && block->state != MW_BLOCK_IDLE)
        block->reusable = false;
    mw_biased_unlock(&arena->lock);
}

uint64_t mw_arena_freeze(struct mw_arena *arena)
{
    mw_biased_lock(&arena->lock);
    arena->frozen++;
    arena->epoch++;
    /* An eviction that ran after the blocks were gone could free someone else's address. */
    for (unsigned round = 0; arena->evicting;) {
        mw_biased_unlock(&arena->lock);
        mw_back_off(&round);
        mw_biased_lock(&arena->lock);
    }
    struct mw_block *block = mw_idle_largest(&arena->idle);
    if (!block)
        block = mw_table_next(&arena->blocks, NULL);
    uint64_t address = block ? block->entry.key : 0;
    mw_biased_unlock(&arena->lock);
    return address;
}

void mw_arena_thaw(struct mw_arena *arena, bool blocks_are_gone)
{
    mw_biased_lock(&arena->lock);
    if (blocks_are_gone)
        mw_ledger_wipe(arena);
    arena->frozen--;
    arena->epoch++;
    mw_biased_unlock(&arena->lock);
}

struct mw_arena_stats mw_arena_stats(struct mw_arena *arena)
{
    bool locked = mw_biased_lock_unless_stuck(&arena->lock);
    struct mw_arena_stats stats = arena->stats;

    stats.requests = stats.hits + arena->misses;
    stats.cached = mw_ledger_cached(arena);
    if (locked)
        mw_biased_unlock(&arena->lock);
    return stats;
}
