/* One cache of small blocks, apart from the question of which thread has it. */
#pragma once

#include "host/heap/depot.h"
#include "host/heap/marks.h"

enum { MW_LARGEST_CACHED = 32 << 10 };

/* A stack of the blocks from `floor` up to `top`. Only its thread moves the top; the purger takes
 * blocks by raising the floor. The bins before MW_FIRST_CLASS have no room, which sends their cases
 * to the slow path without a test of their own. */
struct mw_bin {
    _Atomic(struct mw_cached *) top, floor, limit;
    uint8_t room;     /* in blocks */
    uint8_t refill;   /* how many blocks the last one took */
    uint16_t refills; /* since the bin last overflowed */

    /* Only its thread's. The request that takes `countdown` below 0 ends a stride. */
    int16_t countdown;
    uint16_t stride;
};

/* By size in grains. All zero while there are no caches. */
extern MW_HIDDEN uint8_t mw_thread_cache_classes[MW_LARGEST_CACHED / MW_MARK_GRAIN + 1];
extern MW_HIDDEN uint32_t mw_thread_cache_sizes[MW_CACHE_BINS];

MW_INLINE bool mw_bin_put(struct mw_bin *bin, void *block, uint8_t *mark)
{
    struct mw_cached *top = atomic_load_explicit(&bin->top, memory_order_relaxed);

    if (MW_UNLIKELY(top >= atomic_load_explicit(&bin->limit, memory_order_relaxed)))
        return false;
    *top = (struct mw_cached){block, mark};
    *mark = MW_UNMARKED;
    atomic_store_explicit(&bin->top, top + 1, memory_order_release);
    return true;
}

/* The functions below are for whoever has set `busy`. */
struct mw_cache {
    struct mw_bin bins[MW_CACHE_BINS];
    atomic_bool busy;
    bool was_used; /* past the inline paths, since the purger last looked */
    unsigned aisle;
    size_t room;      /* of all bins, in bytes */
    size_t fetched;   /* bytes, since it last swept the depot */
    unsigned denials; /* of more room */
    unsigned traffic; /* blocks to and from jemalloc, until it has earned a conduit */
    int conduit;      /* the flag for a tcache of jemalloc's, which batches that traffic; or 0 */

    /* Guarded by the lock of the list of caches. */
    struct mw_cache *next, **link;
    bool is_barred;

    struct mw_cached slots[];
};

/* Fills in the tables of classes. */
void mw_bins_start(void);

struct mw_cache *mw_bins_create(void);
void mw_bins_destroy(struct mw_cache *cache);

/* A NULL cache stands for jemalloc itself. */
void *mw_bins_alloc(struct mw_cache *cache, unsigned size_class);
void mw_bins_free(struct mw_cache *cache, void *block, uint8_t *mark);

/* Makes the inline path refuse every request, or serve them again. */
void mw_bins_bar(struct mw_cache *cache, bool barred);

/* Gives up all blocks and all room. If the cache is another thread's, bar it first and make sure
 * that the thread has seen so. This lifts the bar. */
void mw_bins_empty(struct mw_cache *cache);
