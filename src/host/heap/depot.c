#include "host/heap/depot.h"

#include <stdatomic.h>
#include <string.h>

#include "base/check.h"
#include "base/system.h"
#include "host/heap/budget.h"
#include "host/heap/jemalloc.h"
#include "host/heap/marks.h"

enum { TRIES = 256, FEWEST_SLOTS = 1024 };

/* Only whoever has set `busy` writes here. Invariants, which verify() checks by these names:
 *   bounded: lowest <= count <= room <= slots
 *   marks:   each block comes with its own mark
 *   free:    no block is marked, or it would get a second owner */
static struct shelf {
    _Alignas(64) atomic_bool busy;
    bool was_used; /* since the last sweep */
    atomic_uint count, room;
    atomic_uint turned_away; /* and not yet asked for again */
    unsigned lowest;         /* count, since the last sweep */
    unsigned slots;
    struct mw_cached *blocks;
    size_t size; /* of each */
} shelves[MW_AISLES][MW_CACHE_BINS];

static void set(atomic_uint *field, size_t value)
{
    atomic_store_explicit(field, (unsigned)mw_min(value, UINT32_MAX), memory_order_relaxed);
}

/* It looks only at the blocks from `first` on, which are coming or going: all do both. */
static const char *verify(const struct shelf *shelf, size_t first)
{
    if (shelf->lowest > shelf->count || shelf->count > shelf->room || shelf->room > shelf->slots)
        return "bounded";
    for (size_t i = first; i < shelf->count; i++) {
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

static void leave(struct shelf *shelf)
{
    atomic_store_explicit(&shelf->busy, false, memory_order_release);
}

static size_t cost_of(const struct shelf *shelf, size_t count)
{
    return count * (shelf->size + sizeof *shelf->blocks);
}

bool mw_depot_put(unsigned aisle, unsigned size_class, size_t size, const struct mw_cached *blocks,
                  size_t count)
{
    struct shelf *shelf = &shelves[aisle][size_class];

    if (!enter(shelf))
        return false;
    size_t held = shelf->count;
    bool fits = held + count <= shelf->room;
    MW_CHECK(!shelf->size || shelf->size == size);
    shelf->size = size;
    if (fits) {
        memcpy(shelf->blocks + held, blocks, count * sizeof *blocks);
        set(&shelf->count, held + count);
        MW_DEBUG_WALK(verify(shelf, held));
    } else {
        set(&shelf->turned_away, shelf->turned_away + count);
    }
    leave(shelf);
    return fits;
}

/* The shelf is empty, so nothing needs copying. */
static bool replace_slots(struct shelf *shelf, size_t slots)
{
    struct mw_cached *blocks = slots ? mw_map(slots * sizeof *blocks) : NULL;

    if (slots && !blocks)
        return false;
    if (shelf->blocks)
        mw_unmap(shelf->blocks, shelf->slots * sizeof *blocks);
    shelf->blocks = blocks;
    shelf->slots = (unsigned)slots;
    return true;
}

static void earn_room(struct shelf *shelf, size_t missed)
{
    size_t more = mw_min(missed, shelf->turned_away), room = shelf->room + more;

    set(&shelf->turned_away, shelf->turned_away - more);
    if (!mw_budget_take(MW_BUDGET_DEPOT, cost_of(shelf, more)))
        return;
    if (room <= shelf->slots || replace_slots(shelf, mw_round_up(2 * room, FEWEST_SLOTS)))
        set(&shelf->room, room);
    else
        mw_budget_return(MW_BUDGET_DEPOT, cost_of(shelf, more));
}

static size_t take_from(struct shelf *shelf, struct mw_cached *blocks, size_t most)
{
    if (!shelf->count || !enter(shelf))
        return 0;
    size_t count = mw_min(shelf->count, most), left = shelf->count - count;
    MW_DEBUG_WALK(verify(shelf, left));
    if (count)
        memcpy(blocks, shelf->blocks + left, count * sizeof *blocks);
    set(&shelf->count, left);
    shelf->lowest = (unsigned)mw_min(shelf->lowest, left);
    shelf->was_used = true;
    leave(shelf);
    return count;
}

static void note_miss(struct shelf *shelf, size_t missed)
{
    if (!shelf->turned_away || !enter(shelf))
        return;
    if (!shelf->count)
        earn_room(shelf, missed);
    shelf->was_used = true;
    leave(shelf);
}

size_t mw_depot_take(unsigned aisle, unsigned size_class, struct mw_cached *blocks, size_t most,
                     bool from_anyone)
{
    unsigned aisles = from_anyone ? MW_AISLES : 1;
    size_t count = 0;

    for (unsigned i = 0; !count && i < aisles; i++)
        count = take_from(&shelves[(aisle + i) % MW_AISLES][size_class], blocks, most);
    for (unsigned i = 0; !count && i < aisles; i++)
        note_miss(&shelves[(aisle + i) % MW_AISLES][size_class], most);
    return count;
}

static size_t sweep_shelf(struct shelf *shelf, enum mw_sweep sweep)
{
    bool closes = sweep == MW_SWEEP_ALL || !shelf->was_used;
    size_t count = closes ? shelf->count : sweep == MW_SWEEP_UNUSED_BLOCKS ? shelf->lowest : 0;
    size_t left = shelf->count - count, lost_room = closes ? shelf->room : count;

    MW_DEBUG_WALK(verify(shelf, left));
    for (size_t i = 0; i < count; i++)
        mw_je_sdallocx(shelf->blocks[left + i].block, shelf->size, MW_JE_NO_CACHE);
    mw_budget_return(MW_BUDGET_DEPOT, cost_of(shelf, lost_room));
    set(&shelf->room, shelf->room - lost_room);
    set(&shelf->count, left);
    shelf->lowest = (unsigned)left;
    shelf->was_used = false;
    if (!shelf->room)
        replace_slots(shelf, 0);
    return count * shelf->size;
}

size_t mw_depot_sweep(enum mw_sweep sweep)
{
    size_t bytes = 0;

    for (unsigned i = 0; i < MW_AISLES * MW_CACHE_BINS; i++) {
        struct shelf *shelf = &shelves[i / MW_CACHE_BINS][i % MW_CACHE_BINS];
        if (shelf->room && enter(shelf)) {
            bytes += sweep_shelf(shelf, sweep);
            leave(shelf);
        }
    }
    return bytes;
}

bool mw_depot_is_open(void)
{
    for (unsigned i = 0; i < MW_AISLES * MW_CACHE_BINS; i++) {
        const struct shelf *shelf = &shelves[i / MW_CACHE_BINS][i % MW_CACHE_BINS];
        if (shelf->room && !shelf->busy)
            return true;
    }
    return false;
}
