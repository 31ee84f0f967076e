#include "host/heap/thread_cache.h"

#include <pthread.h>
#include <string.h>

#include "base/check.h"
#include "host/heap/jemalloc.h"
#include "host/heap/upkeep.h"

enum { BIN_BYTES = 64 << 10, FEWEST_IN_BIN = 4, MOST_IN_BIN = 64 };

/* After this many refills in a row, a thread is taken for one whose blocks others free. */
enum { PRODUCER_REFILLS = 16 };

/* A thread earns its cache. One that only frees a few blocks as it ends, after its destructors
 * have run, would leak it. */
enum { CALLS_BEFORE_CACHE = 32, CLOSED = -1 };

static struct mw_bin no_bins[MW_CACHE_BINS];
MW_THREAD_LOCAL struct mw_bin *mw_bins = no_bins;
static MW_THREAD_LOCAL int uncached_calls;

uint8_t mw_thread_cache_classes[MW_LARGEST_CACHED / MW_MARK_GRAIN + 1];
uint32_t mw_thread_cache_sizes[MW_CACHE_BINS];
static unsigned class_end = MW_FIRST_CLASS;
static pthread_key_t closing_key;

static size_t capacity_of(unsigned size_class)
{
    return mw_min(mw_max(BIN_BYTES / mw_thread_cache_sizes[size_class], FEWEST_IN_BIN),
                  MOST_IN_BIN);
}

static void release(unsigned size_class, const struct mw_cached *blocks, size_t count)
{
    for (size_t i = 0; i < count; i++)
        mw_je_sdallocx(blocks[i].block, mw_thread_cache_sizes[size_class], 0);
    mw_upkeep_note_freed(count * mw_thread_cache_sizes[size_class]);
}

static void empty_bins(void)
{
    for (unsigned size_class = MW_FIRST_CLASS; size_class < class_end && mw_bins != no_bins;
         size_class++) {
        struct mw_bin *bin = &mw_bins[size_class];
        MW_CHECK(bin->bottom <= bin->top && bin->top <= bin->limit);
        release(size_class, bin->bottom, (size_t)(bin->top - bin->bottom));
        bin->top = bin->bottom;
        bin->refill = 1;
    }
}

static void close_cache(void *bins)
{
    MW_KEEP_ERRNO;

    empty_bins();
    mw_bins = no_bins;
    mw_je_dallocx(bins, 0);
    mw_upkeep_report();
}

static bool has_cache(void)
{
    if (MW_LIKELY(mw_bins != no_bins))
        return true;
    if (uncached_calls == CLOSED || ++uncached_calls < CALLS_BEFORE_CACHE)
        return false;
    /* A thread gets one try. This also serves pthread_setspecific, which may allocate. */
    uncached_calls = CLOSED;

    size_t entries = 0;
    for (unsigned size_class = MW_FIRST_CLASS; size_class < class_end; size_class++)
        entries += capacity_of(size_class);
    struct mw_bin *bins = mw_je_mallocx(sizeof no_bins + entries * sizeof(struct mw_cached), 0);
    if (!bins)
        return false;
    if (pthread_setspecific(closing_key, bins) != 0) {
        mw_je_dallocx(bins, 0);
        return false;
    }
    memset(bins, 0, sizeof no_bins);
    struct mw_cached *next = (struct mw_cached *)(bins + MW_CACHE_BINS);
    for (unsigned size_class = MW_FIRST_CLASS; size_class < class_end; size_class++) {
        bins[size_class] = (struct mw_bin){next, next, next + capacity_of(size_class), 1, 0};
        next = bins[size_class].limit;
    }
    mw_bins = bins;
    return true;
}

void mw_thread_cache_start(void)
{
    if (pthread_key_create(&closing_key, close_cache) != 0)
        return;
    for (size_t grains = 0; grains < sizeof mw_thread_cache_classes && class_end < MW_CACHE_BINS;) {
        size_t size = mw_je_nallocx(mw_max(grains, 1) * MW_MARK_GRAIN, MW_JE_ALIGN(MW_MARK_GRAIN));
        size_t end = mw_min(size / MW_MARK_GRAIN + 1, sizeof mw_thread_cache_classes);
        mw_thread_cache_sizes[class_end] = (uint32_t)size;
        memset(mw_thread_cache_classes + grains, (int)class_end++, end - grains);
        grains = end;
    }
}

static bool fetch(unsigned size_class, struct mw_cached *cached)
{
    cached->block = mw_je_malloc(mw_thread_cache_sizes[size_class]);
    if (!cached->block)
        return false;
    mw_upkeep_note_taken(mw_thread_cache_sizes[size_class]);
    if (mw_mark_find_quickly(cached->block, &cached->mark) ||
        (cached->mark = mw_mark_make(cached->block)))
        return true;
    mw_je_dallocx(cached->block, 0);
    return false;
}

/* A bin takes one block at first and more each time, so a rare size holds nothing idle. */
static void refill(struct mw_bin *bin, unsigned size_class)
{
    size_t wanted = bin->refill;

    bin->refill = mw_min(2 * wanted, (size_t)(bin->limit - bin->bottom) / 2);
    bin->top += mw_depot_take(size_class, bin->bottom, wanted, ++bin->refills > PRODUCER_REFILLS);
    if (bin->top != bin->bottom)
        return;
    /* From the top down, so that blocks come out in jemalloc's order. */
    struct mw_cached *end = bin->bottom + wanted, *first = end;
    while (first > bin->bottom && fetch(size_class, first - 1))
        first--;
    if (first != bin->bottom)
        memmove(bin->bottom, first, (size_t)(end - first) * sizeof *first);
    bin->top += end - first;
}

void *mw_thread_cache_alloc_slowly(size_t size)
{
    unsigned size_class = mw_thread_cache_class(size);
    struct mw_cached cached = {0};

    if (has_cache()) {
        if (mw_bins[size_class].top == mw_bins[size_class].bottom)
            refill(&mw_bins[size_class], size_class);
        mw_thread_cache_take(size, &cached.block);
        return cached.block;
    }
    if (!fetch(size_class, &cached))
        return NULL;
    *cached.mark = (uint8_t)size_class;
    return cached.block;
}

/* The older half goes. */
static void make_room(struct mw_bin *bin, unsigned size_class)
{
    size_t half = (size_t)(bin->top - bin->bottom) / 2;

    if (!mw_depot_put(size_class, mw_thread_cache_sizes[size_class], bin->bottom, half))
        release(size_class, bin->bottom, half);
    bin->refills = 0;
    bin->top -= half;
    memmove(bin->bottom, bin->bottom + half, (size_t)(bin->top - bin->bottom) * sizeof *bin->top);
}

void mw_thread_cache_free_slowly(void *block, uint8_t *mark)
{
    unsigned size_class = *mark;

    if (has_cache()) {
        if (mw_bins[size_class].top == mw_bins[size_class].limit)
            make_room(&mw_bins[size_class], size_class);
        mw_thread_cache_put_marked(block, mark);
        return;
    }
    *mark = MW_UNMARKED;
    release(size_class, &(struct mw_cached){block, mark}, 1);
}

void mw_thread_cache_flush(void)
{
    empty_bins();
    mw_upkeep_note_freed(mw_depot_drain());
}
