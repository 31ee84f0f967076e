/* The packed arena's hit and its free, inline for the one caller whose speed matters. */
#pragma once

#include "arena/packed_state.h"

static inline unsigned mw_recent_list(uint64_t rounded_size)
{
    return (unsigned)(rounded_size * UINT64_C(0x9e3779b97f4a7c15) >> 58);
}

MW_INLINE uint64_t mw_span_serve(struct mw_packed *arena, struct mw_span *span, uint64_t size)
{
    span->state = MW_SPAN_LIVE;
    span->label = 0;
    span->requested = size;
    span->serial = ++arena->stats.requests;
    arena->stats.live += size;
    if (MW_UNLIKELY(arena->stats.live > arena->stats.peak_live))
        arena->stats.peak_live = arena->stats.live;
    if (MW_UNLIKELY(arena->stats.idle < arena->least_idle))
        arena->least_idle = arena->stats.idle;
    return span->range.node.key;
}

/* Serves a recent block of the same size, or else cuts one from pages that are mapped. */
MW_INLINE bool mw_packed_hit(struct mw_packed *arena, uint64_t size, uint64_t *address)
{
    uint64_t rounded = mw_round_up(size, MW_SMALL_GRAIN);
    struct mw_span **link = &arena->recent[mw_recent_list(rounded)];

    mw_lock(&arena->lock);
    while (MW_LIKELY(*link) && MW_UNLIKELY((*link)->range.size != rounded))
        link = &(*link)->next;
    struct mw_span *span = *link;
    if (MW_LIKELY(span)) {
        *link = span->next;
        arena->recent_count--;
        arena->stats.idle -= mw_page_bytes(arena, mw_span_occupy(arena, span));
    } else {
        bool is_backed;
        span = mw_span_place(arena, size, &is_backed);
        if (MW_UNLIKELY(!span || !is_backed)) {
            if (span)
                mw_span_abandon(arena, span);
            mw_unlock(&arena->lock);
            return false;
        }
    }
    uint64_t served = mw_span_serve(arena, span, size);
    mw_unlock(&arena->lock);
    *address = served;
    return true;
}

MW_INLINE void mw_span_retire(struct mw_packed *arena, struct mw_span *span)
{
    unsigned list = mw_recent_list(span->range.size);

    span->state = MW_SPAN_RECENT;
    span->next = arena->recent[list];
    arena->recent[list] = span;
    arena->recent_lists_used |= UINT64_C(1) << list;
    arena->stats.idle += mw_page_bytes(arena, mw_span_vacate(arena, span));
    if (MW_UNLIKELY(++arena->recent_count > MW_MOST_RECENT))
        mw_packed_merge_recent(arena);
}

/* mw_packed_free(). */
MW_INLINE bool mw_packed_free_with(struct mw_packed *arena, uint64_t address, mw_settler *settle,
                                   void *argument)
{
    mw_lock(&arena->lock);
    struct mw_span *span = (struct mw_span *)mw_ranges_find(mw_zone_at(arena, address), address);
    if (MW_UNLIKELY(!span || span->state != MW_SPAN_LIVE)) {
        mw_unlock(&arena->lock);
        return false;
    }
    uint64_t wipes = arena->wipes, deferrals = arena->deferrals, ordered = arena->ordered;
    span->state = MW_SPAN_SETTLING;
    arena->settling++;
    mw_unlock(&arena->lock);
    enum mw_settlement settlement = settle(argument);
    mw_lock(&arena->lock);
    arena->settling--;

    if (MW_UNLIKELY(wipes != arena->wipes)) {
        /* The block has gone with all the others. */
    } else if (MW_UNLIKELY(settlement == MW_REFUSED)) {
        span->state = MW_SPAN_LIVE;
    } else if (MW_UNLIKELY(settlement == MW_DEFERRED)) {
        arena->stats.live -= span->requested;
        span->state = MW_SPAN_DEFERRED;
        span->serial = ++arena->deferrals;
        span->next = arena->deferred;
        arena->deferred = span;
    } else {
        arena->stats.live -= span->requested;
        arena->stats.frees_cached++;
        mw_span_retire(arena, span);
        if (settlement == MW_ORDERED)
            arena->ordered++;
        else if (MW_UNLIKELY(arena->deferred || ordered > arena->ordered_done))
            mw_packed_note_wait(arena, deferrals, ordered);
        if (MW_UNLIKELY(arena->stats.idle > arena->idle_allowed) &&
            arena->stats.held > arena->reserved)
            mw_packed_trim_after_free(arena, settlement);
    }
    mw_unlock(&arena->lock);
    return true;
}
