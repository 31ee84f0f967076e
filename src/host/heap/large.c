#include "host/heap/large.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/lock.h"
#include "base/system.h"
#include "base/text.h"
#include "host/heap/large_heap.h"

/* Between these, glibc maps a block unless it has seen a mapped one as large freed. */
#define LOWEST_THRESHOLD (128 * MW_KIB)
#define HIGHEST_THRESHOLD (32 * MW_MIB)
/* The heap's pages are not reserved, so the kernel would grant it anything. */
#define LARGEST_IN_HEAP MW_GIB
#define LEAST_BASE (4 * MW_MIB)

enum { FEWEST_COLOURS = 32 };

struct mapping {
    struct mw_table_node node;
    size_t size, offset;
};

/* Nothing that allocates is called under it. */
static struct mw_lock lock;
static MW_THREAD_LOCAL volatile bool is_inside;
static struct mw_table mappings = {.record_size = sizeof(struct mapping)};
static size_t mapped_bytes, page_size, limit;
static size_t threshold = LOWEST_THRESHOLD; /* the largest block that the heap serves */
static bool threshold_is_fixed;

/* False in a signal handler that has interrupted this thread's own turn. */
static bool enter(void)
{
    if (MW_UNLIKELY(is_inside))
        return false;
    is_inside = true;
    mw_lock(&lock);
    return true;
}

static void leave(void)
{
    mw_unlock(&lock);
    is_inside = false;
}

bool mw_large_is_interrupted(void)
{
    return is_inside;
}

bool mw_large_is_busy(void)
{
    return is_inside || atomic_load_explicit(&lock.held, memory_order_relaxed);
}

static MW_THREAD_LOCAL bool holds_for_fork;

static void before_fork(void)
{
    /* See mw_upkeep_before_fork(). */
    if ((holds_for_fork = enter()))
        mw_large_heap_release(SIZE_MAX);
}

static void after_fork(void)
{
    if (holds_for_fork)
        leave();
}

static void in_child(void)
{
    mw_large_heap_unlearn();
    after_fork();
}

/* One block of the largest size in use may always stay, or a scratch buffer would fault each time.
 */
static void set_threshold(size_t size)
{
    size_t base = mw_min(size, HIGHEST_THRESHOLD) + LEAST_BASE;

    threshold = size;
    mw_large_heap_allow(limit ? mw_min(base, mw_max(limit / 32, size)) : base, !limit);
}

void mw_large_note_limit(size_t address_limit)
{
    if (!enter())
        return;
    limit = address_limit;
    set_threshold(threshold);
    mw_large_heap_release(limit ? SIZE_MAX : 0);
    leave();
}

void mw_large_fix_threshold(size_t size)
{
    if (!enter())
        return;
    threshold_is_fixed = true;
    set_threshold(mw_min(size, LARGEST_IN_HEAP));
    leave();
}

void mw_large_start(size_t address_limit)
{
    const char *chosen = mw_getenv("MALLOC_MMAP_THRESHOLD_"), *most = mw_getenv("MALLOC_MMAP_MAX_");

    page_size = (size_t)getpagesize();
    mw_large_note_limit(address_limit);
    if (most && strcmp(most, "0") == 0)
        mw_large_fix_threshold(SIZE_MAX);
    else if (chosen)
        mw_large_fix_threshold(mw_number_at(chosen));
    pthread_atfork(before_fork, after_fork, in_child);
}

/* Arrays that all started at one place in a page would fight for one cache set. So in the heap each
 * is an odd number of lines long, and in a mapping each starts some lines in. */
static size_t lines_for(size_t size, size_t alignment)
{
    return mw_round_up(size, mw_max(alignment, MW_LINE)) | (alignment <= MW_LINE ? MW_LINE : 0);
}

static size_t pages_for(size_t size, size_t alignment)
{
    return mw_round_up(size + mw_excess((FEWEST_COLOURS - 1) * MW_LINE, alignment - 1), page_size);
}

static size_t colour(uintptr_t start, size_t room, size_t alignment)
{
    uint64_t mixed = start * UINT64_C(0x9e3779b97f4a7c15);

    mixed = (mixed ^ mixed >> 32) * UINT64_C(0xd6e8feb86659fd93) >> 32;
    return (mixed * (mw_min(room, 4 * MW_KIB - 1) + 1) >> 32) & -mw_max(alignment, MW_LINE);
}

static bool enter_mapping(void *pages, size_t size, size_t offset)
{
    struct mapping *mapping = mw_table_add(&mappings, (uintptr_t)pages);

    if (mapping) {
        mapping->size = size;
        mapping->offset = offset;
        mapped_bytes += size;
    }
    return mapping;
}

static void remove_mapping(struct mapping *mapping)
{
    mapped_bytes -= mapping->size;
    mw_table_remove(&mappings, mapping);
}

static void *map(size_t length, size_t size, size_t alignment)
{
    char *pages = mw_map_for_program(NULL, length, 0);
    size_t offset = colour((uintptr_t)pages, length - size, alignment);

    if (!pages)
        return NULL;
    enter();
    bool entered = enter_mapping(pages, length, offset);
    mw_large_heap_note_mapped(mapped_bytes);
    leave();
    if (!entered)
        mw_unmap(pages, length);
    return entered ? pages + offset : NULL;
}

/* Entered, and leaves. */
static void *take(size_t size, size_t alignment, bool zeroed, struct mw_large_effect *effect)
{
    size_t dirty;
    const struct mw_range *range =
        mw_large_heap_alloc(lines_for(size, alignment), alignment, &dirty, &effect->grown);
    char *block = range ? (char *)range->node.key : NULL;
    size_t length = range ? range->size : 0, last_page = ((uintptr_t)block + length) % page_size;

    leave();
    if (block && zeroed) {
        last_page = mw_min(last_page, length);
        memset(block, 0, mw_min(dirty, length - last_page));
        memset(block + length - last_page, 0, last_page);
    }
    return block;
}

void *mw_large_alloc(size_t size, size_t alignment, bool zeroed, struct mw_large_effect *effect)
{
    size_t length = pages_for(size, alignment);
    void *block = NULL;

    if (!enter())
        return NULL;
    bool is_mapped = length > threshold;
    if (is_mapped)
        leave();
    else if ((block = take(size, alignment, zeroed, effect)))
        return block;
    if ((block = map(length, size, alignment))) {
        effect->grown = length;
        return block;
    }
    /* The process may have as many mappings as the kernel allows. */
    return is_mapped && length <= HIGHEST_THRESHOLD && enter()
               ? take(size, alignment, zeroed, effect)
               : NULL;
}

/* A live block. At most one of the first two is set. */
struct found {
    struct mw_range *in_heap;
    struct mapping *mapping;
    size_t offset, length;
};

MW_INLINE struct found find(const void *block)
{
    uintptr_t start = (uintptr_t)block & -page_size, offset = (uintptr_t)block - start;
    struct mw_range *in_heap = mw_large_heap_find((uintptr_t)block);
    struct mapping *mapping = in_heap ? NULL : mw_table_find(&mappings, start);

    if (in_heap)
        return (struct found){in_heap, NULL, 0, in_heap->size};
    if (mapping && mapping->offset == offset)
        return (struct found){NULL, mapping, offset, mapping->size};
    return (struct found){0};
}

size_t mw_large_size(const void *block)
{
    /* A handler reads the tables as they are. */
    bool has_entered = enter();
    struct found found = find(block);

    if (has_entered)
        leave();
    return found.length - found.offset;
}

bool mw_large_free(void *block, struct mw_large_effect *effect)
{
    if (!enter())
        return true;
    struct found found = find(block);
    if (found.in_heap)
        effect->surplus = mw_large_heap_free(found.in_heap);
    if (found.mapping) {
        remove_mapping(found.mapping);
        mw_large_heap_note_mapped(mapped_bytes);
        if (found.length > threshold && found.length <= HIGHEST_THRESHOLD && !threshold_is_fixed)
            set_threshold(found.length);
    }
    leave();
    if (found.mapping)
        mw_unmap((char *)block - found.offset, found.length);
    return found.length;
}

/* Under the lock, because another thread may be given the old addresses at once. */
static char *remap(struct found found, size_t length, bool may_move)
{
    char *pages = (char *)syscall(SYS_mremap, found.mapping->node.key, found.length, length,
                                  may_move ? MREMAP_MAYMOVE : 0);

    if (pages == MAP_FAILED)
        return NULL;
    /* The record that this frees is the one that is taken next. */
    remove_mapping(found.mapping);
    bool entered = enter_mapping(pages, length, found.offset);
    MW_CHECK(entered);
    mw_large_heap_note_mapped(mapped_bytes);
    return pages + found.offset;
}

static void *resize(void *block, struct found found, size_t length, bool may_move,
                    struct mw_large_effect *effect)
{
    if (found.mapping) {
        effect->grown = mw_excess(length, found.length);
        return remap(found, length, may_move);
    }
    return length <= mw_max(threshold, found.length) &&
                   mw_large_heap_resize(found.in_heap, length, &effect->grown)
               ? block
               : NULL;
}

void *mw_large_resize(void *block, size_t size, bool may_move, struct mw_large_effect *effect)
{
    void *resized = NULL;

    if (!enter())
        return NULL;
    struct found found = find(block);
    size_t grain = found.mapping ? page_size : MW_LINE;
    size_t length = mw_round_up(found.offset + size, grain);
    size_t roomy = mw_round_up(mw_large_with_headroom(found.length, length), grain);
    if (roomy > length && !limit)
        resized = resize(block, found, roomy, may_move, effect);
    if (!resized && found.length)
        resized = resize(block, found, length, may_move, effect);
    leave();
    return resized;
}

bool mw_large_around(const void *address, void **block)
{
    *block = NULL;
    if (!enter())
        return false;
    const struct mw_range *range = mw_ranges_around(&mw_large_heap.ranges, (uintptr_t)address);
    const struct mapping *mapping = NULL;
    while (!range && (mapping = mw_table_next(&mappings, mapping)) &&
           (uintptr_t)address - mapping->node.key >= mapping->size)
        continue;
    if (mapping)
        *block = (char *)mapping->node.key + mapping->offset;
    else if (range && !range->is_free)
        *block = (char *)range->node.key;
    leave();
    return range || mapping;
}

struct mw_large_usage mw_large_usage(void)
{
    bool has_entered = enter();
    struct mw_large_usage usage = {mw_large_heap.live, mw_large_heap.idle, mapped_bytes,
                                   mappings.count};

    if (has_entered)
        leave();
    return usage;
}

void mw_large_release(size_t bytes)
{
    if (!enter())
        return;
    mw_large_heap_release(bytes);
    leave();
}

size_t mw_large_expire(size_t resident)
{
    if (!enter())
        return 0;
    mw_large_heap_expire(resident);
    size_t idle = mw_large_heap.idle;
    leave();
    return idle;
}
