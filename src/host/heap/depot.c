#include "host/heap/depot.h"

#include <stdatomic.h>
#include <string.h>

#include "base/check.h"
#include "base/system.h"
#include "host/heap/jemalloc.h"
#include "host/heap/marks.h"

enum { SHELF_BYTES = 256 << 10, MOST_ON_SHELF = 4096, TRIES = 64, AISLES = 8, BATCH = 64 };

/* Invariants, which verify() checks by these names. They hold for whoever has set `busy`.
 *   bounded: the count is within the capacity for the size
 *   marks:   each block comes with its own mark
 *   free:    no block is marked, or it would get a second owner */
static struct shelf {
    _Alignas(64) atomic_bool busy;
    atomic_size_t count;
    struct mw_cached *blocks;
    size_t size; /* of each; written once */
} shelves[AISLES][MW_CACHE_BINS];

static unsigned own_aisle(void)
{
    static atomic_uint threads;
    static MW_THREAD_LOCAL unsigned number;

    if (!number)
        number = ++threads;
    return number % AISLES;
}

static size_t capacity_for(size_t size)
{
    return mw_min(SHELF_BYTES / size, MOST_ON_SHELF);
}

/* It looks only at the blocks from `first` on, which are coming or going: all do both. */
static const char *verify(const struct shelf *shelf, size_t first, size_t count)
{
    if (count > capacity_for(shelf->size))
        return "bounded";
    for (size_t i = first; i < count; i++) {
        if (shelf->blocks[i].mark != mw_mark_find(shelf->blocks[i].block))
            return "marks";
        if (*shelf->blocks[i].mark != MW_UNMARKED)
            return "free";
    }
    return NULL;
}

static bool enter(struct shelf *shelf)
{
    for (int tries = 0; tries < TRIES; tries++)
        if (!atomic_load_explicit(&shelf->busy, memory_order_relaxed) &&
            !atomic_exchange_explicit(&shelf->busy, true, memory_order_acquire))
            return true;
    return false;
}

static void leave(struct shelf *shelf, size_t count)
{
    atomic_store_explicit(&shelf->count, count, memory_order_relaxed);
    atomic_store_explicit(&shelf->busy, false, memory_order_release);
}

bool mw_depot_put(unsigned size_class, size_t size, const struct mw_cached *blocks, size_t count)
{
    struct shelf *shelf = &shelves[own_aisle()][size_class];
    size_t capacity = capacity_for(size);

    if (shelf->count + count > capacity || !enter(shelf))
        return false;
    if (!shelf->blocks) {
        shelf->blocks = mw_map(capacity * sizeof *blocks);
        shelf->size = size;
    }
    size_t held = shelf->count;
    bool fits = shelf->blocks && held + count <= capacity;
    MW_CHECK(shelf->size == size);
    if (fits) {
        memcpy(shelf->blocks + held, blocks, count * sizeof *blocks);
        MW_DEBUG_WALK(verify(shelf, held, held + count));
    }
    leave(shelf, fits ? held + count : held);
    return fits;
}

static size_t take_from(struct shelf *shelf, struct mw_cached *blocks, size_t most)
{
    if (!shelf->count || !enter(shelf))
        return 0;
    size_t held = shelf->count, count = mw_min(held, most);
    MW_DEBUG_WALK(verify(shelf, held - count, held));
    memcpy(blocks, shelf->blocks + held - count, count * sizeof *blocks);
    leave(shelf, held - count);
    return count;
}

size_t mw_depot_take(unsigned size_class, struct mw_cached *blocks, size_t most, bool from_anyone)
{
    size_t count = 0;

    for (unsigned i = 0; !count && i < (from_anyone ? AISLES : 1); i++)
        count = take_from(&shelves[(own_aisle() + i) % AISLES][size_class], blocks, most);
    return count;
}

size_t mw_depot_drain(void)
{
    struct mw_cached blocks[BATCH];
    size_t bytes = 0;

    for (unsigned i = 0; i < AISLES * MW_CACHE_BINS; i++) {
        struct shelf *shelf = &shelves[i % AISLES][i / AISLES];
        for (size_t count; (count = take_from(shelf, blocks, BATCH)); bytes += count * shelf->size)
            for (size_t at = 0; at < count; at++)
                mw_je_sdallocx(blocks[at].block, shelf->size, 0);
    }
    return bytes;
}
