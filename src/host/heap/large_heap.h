/* The heap of large blocks: one stretch of addresses that grows and shrinks at its end, as the
 * program break does. Private to large.c, whose lock guards it.
 *
 * Freed pages are kept, so that a training step takes no page faults. Three rules bound that:
 *   - More than the base stays idle only once the program has asked again for what was released.
 *   - Idle pages make way for memory that comes into use elsewhere.
 *   - What lies idle for a whole period is released. */
#pragma once

#include "arena/allowance.h"
#include "arena/ranges.h"
#include "base/bits.h"

/* Blocks are cut to the cache line, so neighbours share pages. */
enum { MW_LINE = 64 };

/* Invariants, which mw_large_heap_verify() checks by these names, after those of the ranges:
 *   apart:  no page of a live block is idle, or it could be released with the program's data
 *   totals: `live` and `idle` are the sums over blocks and units, and no idle unit is past
 * `idle_end` */
struct mw_large_heap {
    struct mw_ranges ranges;
    struct mw_bits idle_units; /* pages that are wholly free, and perhaps resident or not zero */
    size_t idle_end;
    size_t live, idle;
    size_t mapped;     /* beside the heap */
    size_t least_idle; /* in this period */
    struct mw_allowance allowance;
    /* The most that has been in mappings, and resident, since the heap last needed new pages. What
     * goes past these is growth, and not a turn of the loop that the idle pages are kept for. */
    size_t most_mapped, most_resident;
    bool has_grown; /* since the last look at what is resident */
};

extern MW_HIDDEN struct mw_large_heap mw_large_heap;

/* Unless it learns, `base` is all that ever stays idle. */
void mw_large_heap_allow(size_t base, bool learns);

/* The live block that starts there, or NULL. */
static inline struct mw_range *mw_large_heap_find(uintptr_t start)
{
    const struct mw_ranges *ranges = &mw_large_heap.ranges;
    struct mw_range *range =
        start >= ranges->start && start < ranges->end ? mw_ranges_find(ranges, start) : NULL;

    return range && !range->is_free ? range : NULL;
}

/* Sizes are whole lines. But for its last page, only the first `*dirty` bytes of the block may not
 * be zero. `*grown` is how many were not idle. */
struct mw_range *mw_large_heap_alloc(size_t size, size_t alignment, size_t *dirty, size_t *grown);
bool mw_large_heap_resize(struct mw_range *block, size_t size, size_t *grown);

/* Returns how much is now idle beyond the base. */
size_t mw_large_heap_free(struct mw_range *block);

/* For a forked child, which has its own habits. */
void mw_large_heap_unlearn(void);

void mw_large_heap_release(size_t bytes);

/* There are now so many bytes in mappings. */
void mw_large_heap_note_mapped(size_t mapped);

/* `resident` is the process's, or 0 if that is not known. */
void mw_large_heap_expire(size_t resident);

/* Returns the name of the first broken invariant, or NULL. */
const char *mw_large_heap_verify(void);
