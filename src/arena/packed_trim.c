/* How much idle memory the packed arena keeps. The rules are those of budget.h, in bytes where that
 * has size classes. An unmap may wait for the GPU, so pages go only where the program has just
 * waited, or where there is nothing to wait for. */
#include "arena/packed_state.h"

void mw_packed_set_cache_limit(struct mw_packed *arena, uint64_t limit)
{
    mw_lock(&arena->lock);
    arena->allowance = (struct mw_allowance){.base = limit};
    arena->idle_allowed = limit;
    mw_unlock(&arena->lock);
}

/* Of `bytes` that are idle, the whole pages that the reserve does not hold anyway. */
static uint64_t unreserved(const struct mw_packed *arena, uint64_t bytes)
{
    uint64_t most = mw_excess(arena->stats.held, arena->reserved) >> arena->page_bits;

    return mw_min(bytes, mw_page_bytes(arena, most));
}

static uint64_t surplus(const struct mw_packed *arena)
{
    uint64_t over_base = mw_excess(arena->stats.idle, arena->allowance.base);
    uint64_t peak = arena->stats.peak_live;
    uint64_t most_held = mw_min(arena->most_held, peak + mw_max(peak / 2, arena->allowance.base));

    return unreserved(arena, mw_max(mw_excess(over_base, arena->allowance.earned),
                                    mw_min(over_base, mw_excess(arena->stats.held, most_held))));
}

static void survey(struct mw_packed *arena)
{
    bool missed = arena->missed && arena->stats.idle > arena->allowance.base;

    arena->missed &= !missed;
    mw_unlock(&arena->lock);
    uint64_t reserved = arena->source->reserved(arena->owner);
    uint64_t lacking = missed ? arena->source->lacks_headroom(arena->owner) : 0;
    mw_lock(&arena->lock);
    arena->reserved = reserved;
    if (missed)
        arena->most_held = lacking ? mw_excess(arena->stats.held, lacking) : UINT64_MAX;
}

static void trim(struct mw_packed *arena)
{
    uint64_t trimmed = mw_packed_evict(arena, surplus(arena), false);

    if (trimmed) {
        arena->allowance.regret += trimmed;
        arena->allowance.period_start_ms = arena->source->milliseconds();
    }
}

/* Runs `step` if no work is pending. */
static void if_quiet(struct mw_packed *arena, void (*step)(struct mw_packed *))
{
    uint64_t deferrals = arena->deferrals, ordered = arena->ordered;

    mw_unlock(&arena->lock);
    bool quiet = arena->source->begin_quiet(arena->owner);
    mw_lock(&arena->lock);
    if (!quiet) {
        arena->busy_until_ms = arena->source->milliseconds() + MW_BUSY_PAUSE_MS;
        return;
    }
    mw_packed_note_wait(arena, deferrals, ordered);
    if (step)
        step(arena);
    mw_unlock(&arena->lock);
    arena->source->end_quiet(arena->owner);
    mw_lock(&arena->lock);
}

void mw_packed_trim_after_free(struct mw_packed *arena, enum mw_settlement settlement)
{
    if (settlement != MW_SETTLED && arena->source->milliseconds() < arena->busy_until_ms)
        return;
    survey(arena);
    if (!surplus(arena)) {
        /* Until the next miss, only what was earned can be exceeded. */
        arena->idle_allowed = arena->allowance.base + (arena->missed ? 0 : arena->allowance.earned);
    } else if (settlement == MW_SETTLED) {
        trim(arena);
    } else {
        if_quiet(arena, trim);
    }
}

void mw_packed_collect_locked(struct mw_packed *arena)
{
    if (arena->deferred)
        if_quiet(arena, NULL);
}

void mw_packed_collect(struct mw_packed *arena)
{
    mw_lock(&arena->lock);
    mw_packed_collect_locked(arena);
    mw_unlock(&arena->lock);
}

/* What has been idle above the base for the whole lifetime. */
static uint64_t expired(const struct mw_packed *arena)
{
    uint64_t least = arena->allowance.weight ? arena->stats.idle : 0;

    for (int second = 0; second < MW_IDLE_SECONDS; second++)
        least = mw_min(least, arena->least_idle_in[second]);
    return unreserved(arena, mw_excess(least, arena->allowance.base));
}

static void expire(struct mw_packed *arena)
{
    uint64_t evicted = mw_packed_evict(arena, expired(arena), false);

    for (int second = 0; second < MW_IDLE_SECONDS; second++)
        arena->least_idle_in[second] = mw_excess(arena->least_idle_in[second], evicted);
    mw_allowance_forfeit(&arena->allowance, evicted);
    arena->idle_allowed = arena->allowance.base;
    trim(arena);
}

void mw_packed_expire(struct mw_packed *arena)
{
    mw_lock(&arena->lock);
    arena->least_idle_in[arena->seconds++ % MW_IDLE_SECONDS] = arena->least_idle;
    arena->least_idle = arena->stats.idle;
    mw_unlock(&arena->lock);
    uint64_t reserved = arena->source->reserved(arena->owner);
    mw_lock(&arena->lock);
    arena->reserved = reserved;
    if (arena->deferred || expired(arena) || surplus(arena))
        if_quiet(arena, expire);
    mw_unlock(&arena->lock);
}
