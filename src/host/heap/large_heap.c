#include "host/heap/large_heap.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/cgroup.h"
#include "base/check.h"
#include "base/system.h"

#define UNIT (4 * MW_KIB)
/* The heap asks for none, but some kernels give them to every program. */
#define HUGE_PAGE (2 * MW_MIB)

enum { PERIOD_MS = 10000, SLACK_OF_HEAP = 8, SLACK_OF_PROCESS = 16, HARMLESS_SHARE = 64 };

/* Steps differ, and the peak bounds what is earned anyway. */
enum { REGRET_WEIGHT = 2 };

static struct mw_large_heap heap;

void mw_large_heap_start(size_t base, bool learns)
{
    heap.allowance = (struct mw_allowance){
        .base = base, .period_ms = PERIOD_MS, .weight = learns ? REGRET_WEIGHT : 0};
}

const struct mw_large_heap *mw_large_heap(void)
{
    return &heap;
}

static size_t unit_at(uintptr_t address)
{
    return (address - heap.ranges.start) / UNIT;
}

const char *mw_large_heap_verify(void)
{
    const char *broken = mw_ranges_verify(&heap.ranges);
    size_t live = 0, idle = 0;

    for (const struct mw_range *at = heap.ranges.last; at && !broken; at = at->before) {
        size_t first = unit_at(at->node.key), below = first + at->size / UNIT, to;
        live += at->is_free ? 0 : at->size;
        while ((to = mw_bits_end_of_last(&heap.idle_units, first, below, true)) > first) {
            if (!at->is_free)
                return "apart";
            below = mw_bits_end_of_last(&heap.idle_units, first, to, false);
            idle += (to - below) * UNIT;
        }
    }
    bool adds_up =
        live == heap.live && live <= heap.peak_live && idle == heap.idle && idle >= heap.least_idle;
    return broken || adds_up ? broken : "totals";
}

/* A walk visits every bin and range, so it is spread over as many calls. */
static const char *verify_now_and_then(void)
{
    static size_t calls;

    if (++calls < MW_RANGE_LEVELS + heap.ranges.table.count)
        return NULL;
    calls = 0;
    return mw_large_heap_verify();
}

/* Nothing is reserved ahead, since that would count against an address limit set later. The heap
 * starts far from where the kernel puts mappings, and so finds room to grow. */
static bool grow_to(uintptr_t used_end)
{
    uintptr_t old_end = heap.ranges.end, end = mw_round_up(used_end, HUGE_PAGE);

    if (end <= old_end)
        return true;
    if (!mw_bits_reserve(&heap.idle_units, unit_at(end)))
        return false;
    void *pages = mw_map_for_program((void *)old_end, end - old_end, MAP_NORESERVE);
    if (pages != (void *)old_end || !mw_ranges_set_end(&heap.ranges, end)) {
        mw_unmap(pages, end - old_end);
        return false;
    }
    return true;
}

static void shrink(void)
{
    size_t used = unit_at(mw_ranges_used_end(&heap.ranges));
    size_t kept = mw_bits_end_of_last(&heap.idle_units, used, unit_at(heap.ranges.end), true);
    uintptr_t end = mw_round_up(heap.ranges.start + kept * UNIT, HUGE_PAGE);

    if (end < heap.ranges.end && mw_unmap((void *)end, heap.ranges.end - end))
        mw_ranges_set_end(&heap.ranges, end);
}

/* Releases idle pages from the end of the heap, in aligned pieces of `grain`, until `bytes` have
 * gone. Locked pages refuse, and stay idle. */
static size_t release_pieces(size_t bytes, size_t grain)
{
    size_t released = 0, step = grain / UNIT;

    for (size_t below = unit_at(heap.ranges.end); below && released < bytes;) {
        size_t to = mw_bits_end_of_last(&heap.idle_units, 0, below, true);
        below = mw_bits_end_of_last(&heap.idle_units, 0, to, false);
        to -= to % step;
        size_t wanted = mw_round_up(bytes - released, grain) / UNIT;
        size_t from = mw_max(mw_round_up(below, step), mw_excess(to, wanted));
        if (from < to &&
            mw_advise((void *)(heap.ranges.start + from * UNIT), (to - from) * UNIT, MADV_DONTNEED))
            released += mw_bits_fill(&heap.idle_units, from, to, false) * UNIT;
    }
    heap.idle -= released;
    heap.least_idle = mw_min(heap.least_idle, heap.idle);
    return released;
}

/* Whole huge pages go first. Breaking one up is worth it only for a real excess. */
static size_t release(size_t bytes)
{
    size_t released = release_pieces(mw_min(bytes, heap.idle), HUGE_PAGE);

    if (bytes >= released + heap.idle || bytes > released + HUGE_PAGE + heap.idle / 2)
        released += release_pieces(mw_min(bytes - released, heap.idle), (size_t)getpagesize());
    shrink();
    return released;
}

void mw_large_heap_release(size_t bytes)
{
    if (heap.idle)
        release(bytes);
}

void mw_large_heap_expire(void)
{
    if (!mw_allowance_renew(&heap.allowance, mw_milliseconds()))
        return;
    mw_allowance_forfeit(&heap.allowance, heap.least_idle);
    mw_large_heap_release(heap.least_idle);
    heap.least_idle = heap.idle;
}

static void begin_use(uintptr_t start, size_t size)
{
    size_t reused =
        mw_bits_fill(&heap.idle_units, unit_at(start), unit_at(start + size), false) * UNIT;

    heap.live += size;
    heap.idle -= reused;
    heap.peak_live = mw_max(heap.peak_live, heap.live);
    heap.least_idle = mw_min(heap.least_idle, heap.idle);
    if (reused == size)
        return;

    mw_allowance_note_miss(&heap.allowance, size - reused, UINT64_MAX);
    /* A little slack lets a repeating pattern settle into one layout. */
    size_t over_peak = mw_excess(heap.live + heap.idle, heap.peak_live);
    size_t slack = heap.peak_live / SLACK_OF_HEAP;
    if (over_peak > slack)
        slack = mw_max(slack, mw_resident_bytes() / SLACK_OF_PROCESS);
    if (over_peak > slack)
        mw_large_heap_release(over_peak - slack);
}

/* The kernel then takes these pages sooner than kill the job. Reusing them costs a little more, so
 * an amount that is small beside the job's memory is spared. */
static void offer_to_kernel(uintptr_t start, uintptr_t end)
{
    static size_t harmless;
    uintptr_t from = mw_round_up(start, HUGE_PAGE), to = end & -HUGE_PAGE;

    if (!harmless)
        harmless = 1 + mw_memory_limit() / HARMLESS_SHARE;
    if (heap.idle > harmless && from < to)
        mw_advise((void *)from, to - from, MW_MADV_FREE);
}

/* Call once the pages are free in `ranges`. */
static void end_use(uintptr_t start, size_t size)
{
    size_t were_live = mw_bits_fill(&heap.idle_units, unit_at(start), unit_at(start + size), true);

    MW_CHECK(were_live * UNIT == size);
    heap.live -= size;
    heap.idle += size;

    mw_large_heap_expire();
    size_t excess = mw_excess(heap.idle, heap.allowance.base + heap.allowance.earned);
    if (excess)
        heap.allowance.regret += release(excess);

    if (heap.idle > heap.allowance.base)
        offer_to_kernel(start, mw_min(start + size, heap.ranges.end));
    MW_DEBUG_WALK(verify_now_and_then());
}

void *mw_large_heap_alloc(size_t size, size_t *dirty)
{
    if (!heap.ranges.start) {
        uintptr_t far_away = (uintptr_t)&heap.ranges / 4 * 3;
        mw_ranges_init(&heap.ranges, mw_round_up(far_away, HUGE_PAGE), sizeof(struct mw_range));
    }
    struct mw_range *block = mw_ranges_take(&heap.ranges, size);
    if (!block && grow_to(mw_ranges_used_end(&heap.ranges) + size))
        block = mw_ranges_take(&heap.ranges, size);
    if (!block)
        return NULL;

    uintptr_t start = block->node.key;
    size_t first = unit_at(start);
    *dirty =
        (mw_bits_end_of_last(&heap.idle_units, first, first + size / UNIT, true) - first) * UNIT;
    begin_use(start, size);
    MW_DEBUG_WALK(verify_now_and_then());
    return (void *)start;
}

bool mw_large_heap_resize(struct mw_range *block, size_t size)
{
    uintptr_t start = block->node.key;
    size_t old_size = block->size;

    if (start + old_size == mw_ranges_used_end(&heap.ranges) && !grow_to(start + size))
        return false;
    if (!mw_ranges_resize(&heap.ranges, block, size))
        return false;
    if (size > old_size)
        begin_use(start + old_size, size - old_size);
    else if (size < old_size)
        end_use(start + size, old_size - size);
    return true;
}

void mw_large_heap_free(struct mw_range *block)
{
    uintptr_t start = block->node.key;
    size_t size = block->size;

    mw_ranges_give(&heap.ranges, block);
    end_use(start, size);
}
