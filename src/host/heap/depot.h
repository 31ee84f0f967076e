/* Small blocks that a thread's cache has no room for. A thread gets those of its own aisle back
 * first: blocks that drift between threads make them share cache lines, of data and of marks.
 *
 * A shelf has no room until the program asks again for blocks that it turned away. So what is freed
 * once goes to jemalloc, which can use the pages for other sizes.
 *
 * A caller never waits here: when a shelf is busy it turns to jemalloc instead. So a lock that a
 * forked child inherits, or that a signal handler finds taken, does no harm. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MW_CACHE_BINS = 48, MW_AISLES = 8 };

struct mw_cached {
    void *block;
    uint8_t *mark;
};

/* All or nothing. A class always comes with the same size. */
bool mw_depot_put(unsigned aisle, unsigned size_class, size_t size, const struct mw_cached *blocks,
                  size_t count);

/* Returns how many it took. */
size_t mw_depot_take(unsigned aisle, unsigned size_class, struct mw_cached *blocks, size_t most,
                     bool from_anyone);

enum mw_sweep {
    MW_SWEEP_UNUSED_SHELVES, /* those that nobody took from since the last sweep */
    MW_SWEEP_UNUSED_BLOCKS,  /* also as many of the others' blocks as lay there all that time */
    MW_SWEEP_ALL,
};

/* Gives jemalloc blocks back, and the budget their room. Returns the bytes of the blocks. */
size_t mw_depot_sweep(enum mw_sweep sweep);

/* Whether any shelf has room, and so may hold blocks. */
bool mw_depot_is_open(void);

static inline size_t mw_depot_drain(void)
{
    return mw_depot_sweep(MW_SWEEP_ALL);
}
