/* The packed arena's state. Outside this folder, only packed_hit.h may be used to reach it. All of
 * these functions need the arena's lock. */
#pragma once

#include "arena/allowance.h"
#include "arena/budget.h"
#include "arena/packed.h"
#include "arena/ranges.h"
#include "base/bits.h"
#include "base/lock.h"

enum mw_span_state {
    MW_SPAN_FREE,
    MW_SPAN_PLACED,   /* about to be the program's; some of its pages may be missing */
    MW_SPAN_LIVE,     /* the program's */
    MW_SPAN_SETTLING, /* freed, while its thread waits for the GPU */
    MW_SPAN_DEFERRED, /* freed, but work on it may be pending */
    MW_SPAN_RECENT,   /* free, and kept whole in case its size is asked for next */
};

/* A block, or the space between two. */
struct mw_span {
    struct mw_range range;
    uint8_t state;
    uint16_t label;
    uint32_t first, last; /* its pages */
    uint64_t requested;
    uint64_t serial;      /* of the request; while deferred, of the deferral */
    struct mw_span *next; /* among the recent or the deferred */
};

/* A page of addresses, and the memory that may be under it. */
struct mw_slot {
    uint64_t handle;
    struct mw_span *anchor; /* any one of the blocks that start on this page */
    uint32_t ends;          /* first and last bytes on it, of blocks neither free nor recent */
    bool is_mapped;
};

/* Small blocks have addresses of their own, so that a lasting one never splits a large hole. */
enum { MW_SMALL_ZONE, MW_LARGE_ZONE, MW_ZONES };
enum { MW_RECENT_LISTS = 64, MW_MOST_RECENT = 64, MW_IDLE_SECONDS = MW_IDLE_LIFETIME_MS / 1000 };

/* Invariants, which mw_packed_verify() checks by these names, after those of the ranges:
 *   backed:   every page under a block is mapped, unless the block is only placed
 *   ends:     a page counts the ends on it, and has an anchor if a block starts on it
 *   idle:     `idle_pages` has the mapped pages that no block touches, recent ones included
 *   listed:   the two lists hold the recent and the deferred blocks
 *   totals:   live, held and idle are the sums over blocks and pages; recent blocks count as idle
 */
struct mw_packed {
    struct mw_lock lock;
    uint64_t start, size;
    unsigned page_bits;
    unsigned settling; /* threads in a settler or in the source's wait */
    uint64_t wipes;    /* advances when all blocks are dropped */
    struct mw_slot *slots;
    struct mw_arena_stats stats; /* but for `hits` and `cached`, which are derived */
    uint64_t misses;

    /* A free has nothing to trim while either holds. See packed_trim.c. */
    uint64_t idle_allowed, reserved;
    uint64_t least_idle; /* in this second */

    struct mw_span *deferred;
    uint64_t deferrals, ordered, ordered_done; /* count frees */

    unsigned recent_count;
    uint64_t recent_lists_used;
    struct mw_span *recent[MW_RECENT_LISTS];
    struct mw_ranges zones[MW_ZONES];

    /* One thread at a time maps or unmaps, and has `handles` to itself. */
    bool is_paging;
    uint64_t *handles;
    struct mw_bits idle_pages;
    size_t page_end; /* no page from here on has been mapped */
    const struct mw_page_source *source;
    void *owner;

    struct mw_allowance allowance; /* each trim starts its period afresh */
    bool missed;
    uint64_t most_held;
    uint64_t busy_until_ms; /* the GPU was seen busy, so it is not asked again before this */
    uint64_t least_idle_in[MW_IDLE_SECONDS], seconds;
};

static inline uint64_t mw_page_bytes(const struct mw_packed *arena, uint64_t pages)
{
    return pages << arena->page_bits;
}

static inline size_t mw_page_at(const struct mw_packed *arena, uint64_t address)
{
    return (address - arena->start) >> arena->page_bits;
}

static inline struct mw_ranges *mw_zone_at(struct mw_packed *arena, uint64_t address)
{
    return &arena->zones[address >= arena->zones[MW_LARGE_ZONE].start];
}

static inline uint64_t mw_inner_pages(const struct mw_span *span)
{
    return span->last - span->first - (span->last != span->first);
}

/* These two return how many pages the block is the first to use, or the last. */
static inline uint64_t mw_span_occupy(struct mw_packed *arena, const struct mw_span *span)
{
    uint64_t pages = mw_inner_pages(span) + !arena->slots[span->first].ends++;

    return pages + !arena->slots[span->last].ends++;
}

static inline uint64_t mw_span_vacate(struct mw_packed *arena, const struct mw_span *span)
{
    uint64_t pages = mw_inner_pages(span) + !--arena->slots[span->first].ends;

    return pages + !--arena->slots[span->last].ends;
}

/* packed_spans.c */

/* A placed block, or NULL. `*is_backed` says whether it has all its pages. */
struct mw_span *mw_span_place(struct mw_packed *arena, uint64_t size, bool *is_backed);
/* Frees a placed block. */
void mw_span_abandon(struct mw_packed *arena, struct mw_span *span);
void mw_packed_merge_recent(struct mw_packed *arena);

/* Call after a wait, with the two counts from before it. */
void mw_packed_note_wait(struct mw_packed *arena, uint64_t deferrals, uint64_t ordered);
bool mw_packed_lay_out(struct mw_packed *arena);

/* packed_pages.c. From here on, each drops the lock and takes it again. */

int mw_packed_miss(struct mw_packed *arena, void *request, uint64_t size, uint64_t *address);
uint64_t mw_packed_evict(struct mw_packed *arena, uint64_t bytes, bool may_wait);

/* packed_trim.c */

void mw_packed_trim_after_free(struct mw_packed *arena, enum mw_settlement settlement);
void mw_packed_collect_locked(struct mw_packed *arena);
