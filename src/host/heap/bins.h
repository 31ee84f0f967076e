/* One cache of small blocks, apart from the question of which thread has it. */
#pragma once

#include "host/heap/thread_cache.h"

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
