#include "host/heap/large_heap.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/check.h"
#include "base/system.h"

#define UNIT ((size_t)1 << page_bits)
/* The heap asks for none, but some kernels give them to every program. */
#define HUGE_PAGE (2 * MW_MIB)

/* Growth elsewhere leaves this much, and a share of the live bytes. glibc keeps as much itself. */
#define SLACK (16 * MW_MIB)

enum { PERIOD_MS = 8000, SLACK_SHARE = 16 };

/* Steps differ, and what is never used again is forfeited. */
enum { REGRET_WEIGHT = 2 };

struct mw_large_heap mw_large_heap;
static struct mw_large_heap *const heap = &mw_large_heap;
static unsigned page_bits;

void mw_large_heap_allow(size_t base, bool learns)
{
    heap->allowance.base = base;
    heap->allowance.period_ms = PERIOD_MS;
    heap->allowance.weight = learns ? REGRET_WEIGHT : 0;
    if (!learns)
        mw_large_heap_unlearn();
}

void mw_large_heap_unlearn(void)
{
    heap->allowance.earned = heap->allowance.regret = 0;
}

static size_t unit_at(uintptr_t address)
{
    return (address - heap->ranges.start) >> page_bits;
}

static size_t unit_from(uintptr_t address)
{
    return unit_at(address + UNIT - 1);
}

const char *mw_large_heap_verify(void)
{
    const char *broken = mw_ranges_verify(&heap->ranges);
    size_t live = 0, idle = 0;

    for (const struct mw_range *at = heap->ranges.last; at && !broken; at = at->before) {
        size_t first = unit_at(at->node.key), below = unit_from(at->node.key + at->size), to;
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
    size_t used = unit_from(mw_ranges_used_end(&heap->ranges));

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
    /* Such pages are used sparsely. Each new block would touch others, until all were resident. */
    if (resident && heap->idle > 2 * resident) {
        mw_large_heap_unlearn();
        mw_large_heap_release(SIZE_MAX);
    }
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
        mw_bits_fill(&heap->idle_units, unit_at(start), unit_from(start + size), false) * UNIT;
    /* The pages at its ends may have been in use by its neighbours. */
    size_t grown = size > reused + 2 * UNIT || (!reused && size > UNIT) ? size - reused : 0;

    heap->live += size;
    heap->idle -= reused;
    heap->least_idle = mw_min(heap->least_idle, heap->idle);
    if (grown) {
        mw_allowance_note_miss(&heap->allowance, grown, UINT64_MAX);
        heap->most_mapped = heap->mapped;
        heap->has_grown = true;
    }
    MW_DEBUG_WALK(verify_now_and_then());
    return grown;
}

/* Call once the bytes are part of a free range from `first` to `last`. */
static void end_use(uintptr_t start, size_t size, uintptr_t first, uintptr_t last)
{
    size_t from = mw_max(unit_at(start), unit_from(first));
    size_t to = mw_max(from, mw_min(unit_from(start + size), unit_at(last)));
    size_t were_live = mw_bits_fill(&heap->idle_units, from, to, true);

    MW_CHECK(were_live == to - from);
    heap->live -= size;
    heap->idle += were_live * UNIT;
    heap->idle_end = mw_max(heap->idle_end, were_live ? to : 0);

    if (MW_UNLIKELY(heap->idle > heap->allowance.base)) {
        /* The block itself goes, which takes no search. If it is the one in demand, it earns more.
         */
        if (were_live && heap->idle > heap->allowance.base + heap->allowance.earned) {
            heap->allowance.regret += release_units(from, to);
            shrink();
        }
        mw_large_heap_expire(0);
    }
    MW_DEBUG_WALK(verify_now_and_then());
}

static uintptr_t end_of_free_after(const struct mw_range *block)
{
    const struct mw_range *last = block->after && block->after->is_free ? block->after : block;

    return last->node.key + last->size;
}

struct mw_range *mw_large_heap_alloc(size_t size, size_t alignment, size_t *dirty, size_t *grown)
{
    if (MW_UNLIKELY(!heap->ranges.start)) {
        uintptr_t far_away = (uintptr_t)&heap->ranges / 4 * 3;
        mw_ranges_init(&heap->ranges, mw_round_up(far_away, HUGE_PAGE), sizeof(struct mw_range));
        heap->allowance.period_start_ms = mw_milliseconds();
        page_bits = (unsigned)__builtin_ctz((unsigned)getpagesize());
    }
    /* The padding stays with the block, so that the hole it leaves fits its like. */
    size += mw_excess(alignment, MW_LINE);
    struct mw_range *taken = mw_ranges_take(&heap->ranges, size);
    if (!taken && grow_to(mw_ranges_used_end(&heap->ranges) + size))
        taken = mw_ranges_take(&heap->ranges, size);
    if (!taken)
        return NULL;
    size_t front = -taken->node.key & (alignment - 1);
    struct mw_range *block = front ? mw_ranges_give_front(&heap->ranges, taken, front) : taken;
    if (!block) {
        mw_ranges_give(&heap->ranges, taken);
        return NULL;
    }

    uintptr_t start = block->node.key;
    size_t clean = mw_bits_end_of_last(&heap->idle_units, unit_from(start),
                                       unit_at(start + block->size), true);
    *dirty = heap->ranges.start + clean * UNIT - start;
    *grown = begin_use(start, block->size);
    return block;
}

bool mw_large_heap_resize(struct mw_range *block, size_t size, size_t *grown)
{
    uintptr_t start = block->node.key, last = end_of_free_after(block);
    size_t old_size = block->size;

    if (start + old_size == mw_ranges_used_end(&heap->ranges) && !grow_to(start + size))
        return false;
    if (!mw_ranges_resize(&heap->ranges, block, size))
        return false;
    if (size > old_size)
        *grown = begin_use(start + old_size, size - old_size);
    else if (size < old_size)
        end_use(start + size, old_size - size, start + size, last);
    return true;
}

size_t mw_large_heap_free(struct mw_range *block)
{
    uintptr_t start = block->node.key, last = end_of_free_after(block);
    uintptr_t first = block->before && block->before->is_free ? block->before->node.key : start;
    size_t size = block->size;

    mw_ranges_give(&heap->ranges, block);
    end_use(start, size, first, last);
    return mw_excess(heap->idle, heap->allowance.base);
}
