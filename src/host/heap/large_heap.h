/* The heap of large blocks: one stretch of addresses that grows and shrinks at its end, as the
 * program break does. Private to large.c, whose lock guards it.
 *
 * Freed pages are kept, so that a training step takes no page faults. Three rules bound that:
 *   - Live and idle pages together stay close to the peak of the live ones.
 *   - More than the base stays idle only once the program has asked again for what was released,
 *     and the kernel may take that part whenever it is short of memory.
 *   - What lies idle for a whole period is released. */
#pragma once

#include "arena/allowance.h"
#include "arena/ranges.h"
#include "base/bits.h"

/* Invariants, which mw_large_heap_verify() checks by these names, after those of the ranges:
 *   apart:  no page of a live block is idle, or it could be released with the program's data
 *   totals: `live` and `idle` are the sums over blocks and units, within their peak and least */
struct mw_large_heap {
    struct mw_ranges ranges;
    struct mw_bits idle_units; /* free, and perhaps resident or not zero */
    size_t live, peak_live, idle;
    size_t least_idle; /* in this period */
    struct mw_allowance allowance;
};

/* With an address limit, `base` is all that ever stays idle. */
void mw_large_heap_start(size_t base, bool learns);

/* Sizes are whole pages. `*dirty` is how many bytes at the start may not be zero. */
void *mw_large_heap_alloc(size_t size, size_t *dirty);
bool mw_large_heap_resize(struct mw_range *block, size_t size);
void mw_large_heap_free(struct mw_range *block);

const struct mw_large_heap *mw_large_heap(void);

/* Makes way for memory that is about to be used outside the heap. */
void mw_large_heap_release(size_t bytes);
void mw_large_heap_expire(void);

/* Returns the name of the first broken invariant, or NULL. */
const char *mw_large_heap_verify(void);
