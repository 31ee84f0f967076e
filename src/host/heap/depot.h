/* Small blocks that a thread's cache has no room for, kept in batches. A thread gets its own back
 * first: blocks that drift between threads make them share cache lines, of data and of marks.
 *
 * A caller never waits here: when a shelf is busy it turns to jemalloc instead. So a lock that a
 * forked child inherits does no harm. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MW_CACHE_BINS = 48 };

struct mw_cached {
    void *block;
    uint8_t *mark;
};

/* All or nothing. A class always comes with the same size. */
bool mw_depot_put(unsigned size_class, size_t size, const struct mw_cached *blocks, size_t count);

/* Returns how many it took. */
size_t mw_depot_take(unsigned size_class, struct mw_cached *blocks, size_t most, bool from_anyone);

/* Gives jemalloc back what all threads have put here. Returns the bytes. */
size_t mw_depot_drain(void);
