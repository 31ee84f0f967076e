/* Cuts one stretch of addresses into ranges: good fit, split and coalesce, each in constant time.
 * It never touches the memory, so it serves host and device alike. The caller provides locking. */
#pragma once

#include "base/compiler.h"
#include "base/table.h"

/* Invariants, which mw_ranges_verify() checks by these names:
 *   tiled:  the ranges cover [start, end) in address order, with no gaps
 *   merged: no two neighbours are both free
 *   binned: the bins hold exactly the free ranges but the last, each in the bin of its size */
struct mw_range {
    struct mw_table_node node; /* keyed by address */
    uint64_t size;
    struct mw_range *before, *after;
    struct mw_range *next_in_bin, **link_in_bin;
    bool is_free;
};

/* A level for each power of two, cut into equal bins. */
enum { MW_RANGE_LEVELS = 64, MW_RANGE_BIN_BITS = 5, MW_RANGE_BINS = 1 << MW_RANGE_BIN_BITS };

struct mw_ranges {
    uint64_t start, end;
    /* If free, it is used only when nothing else fits, which keeps the used part short. */
    struct mw_range *last;
    struct mw_table table;
    uint64_t levels_in_use;
    uint32_t bins_in_use[MW_RANGE_LEVELS];
    struct mw_range *bins[MW_RANGE_LEVELS][MW_RANGE_BINS];
};

/* `ranges` starts zeroed. A caller may keep its own fields after each struct mw_range. All sizes
 * below are multiples of MW_RANGE_BINS. */
void mw_ranges_init(struct mw_ranges *ranges, uint64_t start, size_t record_size);

/* Moves the end. It can move back only over free space. False if a record cannot be had. */
bool mw_ranges_set_end(struct mw_ranges *ranges, uint64_t end);

/* Where the free space at the end begins. */
static inline uint64_t mw_ranges_used_end(const struct mw_ranges *ranges)
{
    return ranges->last && ranges->last->is_free ? ranges->last->node.key : ranges->end;
}

/* The range that starts there, free or not, or NULL. */
static inline struct mw_range *mw_ranges_find(const struct mw_ranges *ranges, uint64_t address)
{
    return mw_table_find(&ranges->table, address);
}

/* The same for any address inside a range. This one takes linear time. */
struct mw_range *mw_ranges_around(const struct mw_ranges *ranges, uint64_t address);

/* NULL if no free range is large enough. */
struct mw_range *mw_ranges_take(struct mw_ranges *ranges, uint64_t size);
void mw_ranges_give(struct mw_ranges *ranges, struct mw_range *range);

/* Frees the first bytes of a taken range, and returns the rest. NULL if a record cannot be had. */
struct mw_range *mw_ranges_give_front(struct mw_ranges *ranges, struct mw_range *range,
                                      uint64_t size);

/* Shrinks a taken range, or grows it into a free neighbour. False if it cannot. */
bool mw_ranges_resize(struct mw_ranges *ranges, struct mw_range *range, uint64_t size);

/* Returns the name of the first broken invariant, or NULL. */
const char *mw_ranges_verify(const struct mw_ranges *ranges);
