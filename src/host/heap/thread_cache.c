/* Which thread has which cache. Lock order: the list, a cache's `busy`, a shelf, jemalloc. */
#include "host/heap/thread_cache.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/system.h"
#include "host/heap/bins.h"
#include "host/heap/jemalloc.h"
#include "host/heap/upkeep.h"

/* Frees alone must earn a cache. A thread that frees a few blocks as it ends, after its destructors
 * have run, would leak it. */
enum { FREES_BEFORE_CACHE = 32, CLOSED = -1 };

/* Only a short life leaves its blocks to the next thread. A long one pays little to fill a cache,
 * and blocks that stay in one for ever keep sharing cache lines with those of other threads. */
enum { MOST_SPARES = 8, SHORT_LIFE_MS = 10 };

/* Commands of membarrier, which older headers lack. */
enum { BARRIER = 1 << 3, REGISTER_FOR_BARRIERS = 1 << 4 };

static struct mw_bin no_bins[MW_CACHE_BINS];
MW_THREAD_LOCAL struct mw_bin *mw_bins = no_bins;
static MW_THREAD_LOCAL struct mw_cache *own;
static MW_THREAD_LOCAL int uncached_frees;
static MW_THREAD_LOCAL uint64_t opened_ms;
static pthread_key_t closing_key;

static struct {
    pthread_mutex_t lock;
    struct mw_cache *first;
    /* The caches of threads that have ended, for the next threads. */
    struct mw_cache *spares[MOST_SPARES];
    unsigned spare_count;
    unsigned aisle_users[MW_AISLES];
} list = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Above 1 only in a signal handler, which must then leave the list alone. */
static MW_THREAD_LOCAL volatile unsigned list_depth;
static MW_THREAD_LOCAL bool holds_list;

/* Call unlock_list() whatever this returns. A handler on top of jemalloc would break the order. */
static bool lock_list(void)
{
    if (list_depth++ || mw_je_depth)
        return false;
    pthread_mutex_lock(&list.lock);
    return holds_list = true;
}

static void unlock_list(void)
{
    if (list_depth == 1 && holds_list) {
        holds_list = false;
        pthread_mutex_unlock(&list.lock);
    }
    list_depth--;
}

static void unlist(struct mw_cache *cache)
{
    *cache->link = cache->next;
    if (cache->next)
        cache->next->link = cache->link;
}

static void destroy(struct mw_cache *cache)
{
    unlist(cache);
    mw_bins_destroy(cache);
}

static struct mw_cache *create(void)
{
    struct mw_cache *cache = mw_bins_create();

    if (!cache)
        return NULL;
    cache->link = &list.first;
    cache->next = list.first;
    if (cache->next)
        cache->next->link = &cache->next;
    return list.first = cache;
}

static struct mw_cache *adopt(void)
{
    struct mw_cache *cache = list.spare_count ? list.spares[--list.spare_count] : create();

    if (!cache)
        return NULL;
    for (unsigned aisle = 0; aisle < MW_AISLES; aisle++)
        if (list.aisle_users[aisle] < list.aisle_users[cache->aisle])
            cache->aisle = aisle;
    list.aisle_users[cache->aisle]++;
    return cache;
}

static void give_up(struct mw_cache *cache)
{
    if (lock_list()) {
        list.aisle_users[cache->aisle]--;
        if (list.spare_count < MOST_SPARES && !cache->busy)
            list.spares[list.spare_count++] = cache;
        else if (!cache->busy)
            destroy(cache);
    }
    unlock_list();
}

static MW_COLD void open_cache(void)
{
    /* This also serves pthread_setspecific, which may allocate. */
    uncached_frees = CLOSED;
    struct mw_cache *cache = lock_list() ? adopt() : NULL;
    unlock_list();

    if (cache && pthread_setspecific(closing_key, cache) == 0) {
        own = cache;
        opened_ms = mw_milliseconds();
        return;
    }
    if (cache)
        give_up(cache);
    uncached_frees = 0;
}

/* NULL if the thread has none, or the purger or an interrupted call is in it. */
static struct mw_cache *enter(void)
{
    struct mw_cache *cache = own;

    if (!cache || atomic_exchange_explicit(&cache->busy, true, memory_order_acquire))
        return NULL;
    cache->was_used = true;
    /* A signal handler must not find a bin half moved. */
    mw_bins = no_bins;
    atomic_signal_fence(memory_order_seq_cst);
    return cache;
}

static void leave(struct mw_cache *cache)
{
    if (!cache)
        return;
    atomic_signal_fence(memory_order_seq_cst);
    mw_bins = cache->bins;
    atomic_store_explicit(&cache->busy, false, memory_order_release);
}

static void close_cache(void *cache)
{
    MW_KEEP_ERRNO;

    if (mw_milliseconds() - opened_ms > SHORT_LIFE_MS && enter()) {
        mw_bins_empty(cache);
        leave(cache);
    }
    own = NULL;
    mw_bins = no_bins;
    give_up(cache);
    mw_upkeep_report();
}

static void before_fork(void)
{
    lock_list();
}

/* The other threads are gone. Their caches look idle, unless they were caught half changed. */
static void in_child(void)
{
    for (struct mw_cache *cache = holds_list ? list.first : NULL; cache; cache = cache->next) {
        if (cache != own && cache->busy)
            unlist(cache);
    }
    unlock_list();
}

void mw_thread_cache_start(void)
{
    if (pthread_key_create(&closing_key, close_cache) != 0)
        return;
    pthread_atfork(before_fork, unlock_list, in_child);
    mw_bins_start();
}

void *mw_thread_cache_alloc_slowly(size_t size)
{
    if (MW_UNLIKELY(uncached_frees != CLOSED))
        open_cache();

    struct mw_cache *cache = enter();
    void *block = mw_bins_alloc(cache, mw_thread_cache_class(size));
    leave(cache);
    return block;
}

void mw_thread_cache_free_slowly(void *block, uint8_t *mark)
{
    if (MW_UNLIKELY(uncached_frees != CLOSED) && ++uncached_frees >= FREES_BEFORE_CACHE)
        open_cache();

    struct mw_cache *cache = enter();
    mw_bins_free(cache, block, mark);
    leave(cache);
}

unsigned mw_thread_cache_count(unsigned size_class)
{
    struct mw_bin *bin = &mw_bins[size_class];

    if (mw_bins == no_bins)
        return 1;
    return bin->countdown < 0 || --bin->countdown < 0 ? (unsigned)mw_max(bin->stride, 1) : 0;
}

void mw_thread_cache_set_stride(unsigned size_class, unsigned stride)
{
    if (mw_bins == no_bins)
        return;
    mw_bins[size_class].stride = (uint16_t)stride;
    mw_bins[size_class].countdown = (int16_t)(stride - 1);
}

void mw_thread_cache_flush(void)
{
    if (lock_list()) {
        struct mw_cache *cache = enter();
        if (cache)
            mw_bins_empty(cache);
        leave(cache);
        while (list.spare_count)
            destroy(list.spares[--list.spare_count]);
        mw_upkeep_note_freed(mw_depot_drain());
    }
    unlock_list();
}

void mw_thread_caches_make_way(size_t grown)
{
    enum { GROWTH_BETWEEN_SWEEPS = 4 << 20 };
    static MW_THREAD_LOCAL size_t growth;

    if ((growth += grown) < GROWTH_BETWEEN_SWEEPS)
        return;
    bool is_leap = growth / 2 >= GROWTH_BETWEEN_SWEEPS;
    growth = 0;
    mw_upkeep_note_freed(mw_depot_sweep(is_leap ? MW_SWEEP_ALL : MW_SWEEP_UNUSED_SHELVES));
    mw_upkeep_poll();
}

/* Has every thread of the process pass a full fence, which spares malloc its own. */
static bool fence_all_threads(void)
{
    return syscall(SYS_membarrier, BARRIER, 0, 0) == 0 ||
           (syscall(SYS_membarrier, REGISTER_FOR_BARRIERS, 0, 0) == 0 &&
            syscall(SYS_membarrier, BARRIER, 0, 0) == 0);
}

/* Returns whether it has left the cache with room. A thread that keeps to the inline paths looks
 * idle too, and pays with a few refills. */
static bool bar_if_idle(struct mw_cache *cache)
{
    if (atomic_exchange(&cache->busy, true))
        return true;
    bool has_room = cache->room || cache->conduit, was_used = cache->was_used;
    cache->was_used = false;
    cache->is_barred = has_room && !was_used;
    if (cache->is_barred)
        mw_bins_bar(cache, true);
    else
        cache->busy = false;
    return has_room && was_used;
}

static bool empty_idle_caches(void)
{
    bool remains = false, any_barred = false;

    for (struct mw_cache *cache = list.first; cache; cache = cache->next) {
        remains |= bar_if_idle(cache);
        any_barred |= cache->is_barred;
    }
    bool fenced = any_barred && fence_all_threads();
    for (struct mw_cache *cache = list.first; cache; cache = cache->next) {
        if (!cache->is_barred)
            continue;
        if (fenced)
            mw_bins_empty(cache);
        else
            mw_bins_bar(cache, false);
        cache->is_barred = false;
        cache->busy = false;
    }
    return remains || (any_barred && !fenced);
}

bool mw_thread_caches_reclaim(void)
{
    MW_KEEP_ERRNO;
    bool remains = true;

    /* The sweep too is under the lock, so that no fork leaves a child with a shelf that is busy. */
    if (lock_list()) {
        remains = empty_idle_caches();
        mw_upkeep_note_freed(mw_depot_sweep(MW_SWEEP_UNUSED_BLOCKS));
    }
    unlock_list();
    return remains || mw_depot_is_open();
}
