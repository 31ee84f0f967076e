#include "host/heap/large_heap.h"

#include <sys/mman.h>

#include "base/check.h"
#include "base/system.h"

#define UNIT (4 * MW_KIB)
/* The heap asks for none, but some kernels give them to every program. */
#define HUGE_PAGE (2 * MW_MIB)

/* Growth elsewhere leaves this much, and a share of the live bytes. glibc keeps as much itself. */
#define SLACK (16 * MW_MIB)

enum { PERIOD_MS = 8000, SLACK_SHARE = 16 };

/* Steps differ, and what is never used again is forfeited. */
enum { REGRET_WEIGHT = 2 };

struct mw_large_heap mw_large_heap;
static struct mw_large_heap *const heap = &mw_large_heap;

void mw_large_heap_allow(size_t base, bool learns)
{
    heap->allowance.base = base;
    heap->allowance.period_ms = PERIOD_MS;
    heap->allowance.weight = learns ? REGRET_WEIGHT : 0;
    if (!learns)
        heap->allowance.earned = 0;
}

static size_t unit_at(uintptr_t address)
{
    return (address - heap->ranges.start) / UNIT;
}

const char *mw_large_heap_verify(void)
{
    const char *broken = mw_ranges_verify(&heap->ranges);
    size_t live = 0, idle = 0;

    for (const struct mw_range *at = heap->ranges.last; at && !broken; at = at->before) {
        size_t first = unit_at(at->node.key), below = first + at->size / UNIT, to;
        live += at->is_free ? 0 : at->size;
        while ((to = mw_bits_end_of_last(&heap->idle_units, first, below, true)) > first) {
            if (!at->is_free)
                return "apart";
            below = mw_bits_end_of_last(&heap->idle_units, first, to, false);
            idle += to <= heap->idle_end ? (to - below) * UNIT : 0;
        }
    }
    bool adds_up = live == heap->live && idle == heap->idle && idle >= heap->least_idle;
    return broken || adds_up ? broken : "totals";
}

/* A walk visits every bin and range, so it is spread over as many calls. */
static const char *verify_now_and_then(void)
{
    static size_t calls;

    if (++calls < MW_RANGE_LEVELS + heap->ranges.table.count)
        return NULL;
    calls = 0;
    return mw_large_heap_verify();
}

/* Nothing is reserved ahead, since that would count against an address limit set later. The heap
 * starts far from where the kernel puts mappings, and so finds room to grow. */
static bool grow_to(uintptr_t used_end)
{
    uintptr_t old_end = heap->ranges.end, end = mw_round_up(used_end, HUGE_PAGE);

    if (end <= old_end)
        return true;
    if (!mw_bits_reserve(&heap->idle_units, unit_at(end)))
        return false;
    void *pages = mw_map_for_program((void *)old_end, end - old_end, MAP_NORESERVE);
    if (pages != (void *)old_end || !mw_ranges_set_end(&heap->ranges, end)) {
        mw_unmap(pages, end - old_end);
        return false;
    }
    return true;
}

/* Unmaps the end of the heap, where it is neither live nor idle. */
static void shrink(void)
{
    size_t used = unit_at(mw_ranges_used_end(&heap->ranges));

    if (heap->idle_end > used)
        heap->idle_end = mw_bits_end_of_last(&heap->idle_units, used, heap->idle_end, true);
    uintptr_t end =
        mw_round_up(heap->ranges.start + mw_max(used, heap->idle_end) * UNIT, HUGE_PAGE);
    if (end < heap->ranges.end && mw_unmap((void *)end, heap->ranges.end - end))
        mw_ranges_set_end(&heap->ranges, end);
}

/* Returns the bytes. Locked pages refuse, and stay idle. */
static size_t release_units(size_t from, size_t to)
{
    if (!mw_advise((void *)(heap->ranges.start + from * UNIT), (to - from) * UNIT, MADV_DONTNEED))
        return 0;
    size_t released = mw_bits_fill(&heap->idle_units, from, to, false) * UNIT;
    heap->idle -= released;
    heap->least_idle = mw_min(heap->least_idle, heap->idle);
    return released;
}

/* From the end of the heap, where blocks go last. */
void mw_large_heap_release(size_t bytes)
{
    bytes = mw_min(bytes, heap->idle);
    if (!bytes)
        return;
    heap->idle_end = mw_bits_end_of_last(&heap->idle_units, 0, heap->idle_end, true);
    for (size_t below = heap->idle_end, released = 0, to;
         released < bytes && (to = mw_bits_end_of_last(&heap->idle_units, 0, below, true));) {
        /* A cut on a huge page's border is one on any page's. */
        size_t lowest = mw_excess(to * UNIT, bytes - released) / HUGE_PAGE * (HUGE_PAGE / UNIT);
        below = mw_bits_end_of_last(&heap->idle_units, lowest, to, false);
        released += release_units(below, to);
    }
    shrink();
}

static void make_way(size_t *most, size_t now)
{
    size_t growth = mw_excess(now, *most);

    *most += growth;
    mw_large_heap_release(mw_min(growth, mw_excess(heap->idle, SLACK + heap->live / SLACK_SHARE)));
}

void mw_large_heap_note_mapped(size_t mapped)
{
    heap->mapped = mapped;
    make_way(&heap->most_mapped, mapped);
}

void mw_large_heap_expire(size_t resident)
{
    if (resident && heap->has_grown)
        heap->most_resident = resident;
    if (resident) {
        size_t idle = heap->idle;
        make_way(&heap->most_resident, resident);
        heap->most_resident -= mw_min(idle - heap->idle, resident);
        heap->has_grown = false;
    }
    if (!mw_allowance_renew(&heap->allowance, mw_milliseconds()))
        return;
    mw_allowance_forfeit(&heap->allowance, heap->least_idle);
    mw_large_heap_release(heap->least_idle);
    heap->least_idle = heap->idle;
}

/* Returns how many bytes were not idle. */
static size_t begin_use(uintptr_t start, size_t size)
{
    size_t reused =
        mw_bits_fill(&heap->idle_units, unit_at(start), unit_at(start + size), false) * UNIT;

    heap->live += size;
    heap->idle -= reused;
    heap->least_idle = mw_min(heap->least_idle, heap->idle);
    if (reused < size) {
        mw_allowance_note_miss(&heap->allowance, size - reused, UINT64_MAX);
        heap->most_mapped = heap->mapped;
        heap->has_grown = true;
    }
    MW_DEBUG_WALK(verify_now_and_then());
    return size - reused;
}

/* Call once the pages are free in `ranges`. */
static void end_use(uintptr_t start, size_t size)
{
    size_t from = unit_at(start), to = unit_at(start + size);
    size_t were_live = mw_bits_fill(&heap->idle_units, from, to, true);

    MW_CHECK(were_live * UNIT == size);
    heap->live -= size;
    heap->idle += size;
    heap->idle_end = mw_max(heap->idle_end, to);

    if (MW_UNLIKELY(heap->idle > heap->allowance.base)) {
        size_t allowed = heap->allowance.base + heap->allowance.earned;
        /* The block itself goes, which takes no search. If it is the one in demand, it earns more.
         */
        if (heap->idle > allowed) {
            heap->allowance.regret += release_units(from, to);
            shrink();
        }
        mw_large_heap_expire(0);
    }
    MW_DEBUG_WALK(verify_now_and_then());
}

struct mw_large_block *mw_large_heap_alloc(size_t size, size_t *dirty, size_t *grown)
{
    if (MW_UNLIKELY(!heap->ranges.start)) {
        uintptr_t far_away = (uintptr_t)&heap->ranges / 4 * 3;
        mw_ranges_init(&heap->ranges, mw_round_up(far_away, HUGE_PAGE),
                       sizeof(struct mw_large_block));
        heap->allowance.period_start_ms = mw_milliseconds();
    }
    struct mw_range *range = mw_ranges_take(&heap->ranges, size);
    if (!range && grow_to(mw_ranges_used_end(&heap->ranges) + size))
        range = mw_ranges_take(&heap->ranges, size);
    if (!range)
        return NULL;

    size_t first = unit_at(range->node.key);
    *dirty =
        (mw_bits_end_of_last(&heap->idle_units, first, first + size / UNIT, true) - first) * UNIT;
    *grown = begin_use(range->node.key, size);
    return (struct mw_large_block *)range;
}

bool mw_large_heap_resize(struct mw_large_block *block, size_t size, size_t *grown)
{
    uintptr_t start = block->range.node.key;
    size_t old_size = block->range.size;

    if (start + old_size == mw_ranges_used_end(&heap->ranges) && !grow_to(start + size))
        return false;
    if (!mw_ranges_resize(&heap->ranges, &block->range, size))
        return false;
    if (size > old_size)
        *grown = begin_use(start + old_size, size - old_size);
    else if (size < old_size)
        end_use(start + size, old_size - size);
    return true;
}

size_t mw_large_heap_free(struct mw_large_block *block)
{
    uintptr_t start = block->range.node.key;
    size_t size = block->range.size;

    mw_ranges_give(&heap->ranges, &block->range);
    end_use(start, size);
    return mw_excess(heap->idle, heap->allowance.base);
}
