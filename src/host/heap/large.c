#include "host/heap/large.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/lock.h"
#include "base/system.h"
#include "host/heap/large_heap.h"

/* From this size on glibc always maps, and programs lean on that: such a block is refused if it
 * can never fit, is zero without being touched, and grows without being copied. */
#define GLIBC_MAPS (32 * MW_MIB)
#define LARGEST_IN_HEAP MW_GIB
#define BASE_IDLE (64 * MW_MIB)
#define MOVE_STEP (4 * MW_MIB)

struct mapping {
    struct mw_table_node node;
    size_t size;
};

/* Nothing that allocates is called under it. */
static struct mw_lock lock;
static struct mw_table mappings = {.record_size = sizeof(struct mapping)};
static size_t mapped_bytes, largest_in_heap, page_size;

static void take_lock(void)
{
    mw_lock(&lock);
}

static void drop_lock(void)
{
    mw_unlock(&lock);
}

void mw_large_start(size_t address_limit)
{
    page_size = (size_t)getpagesize();
    largest_in_heap = address_limit ? GLIBC_MAPS : LARGEST_IN_HEAP;
    mw_large_heap_start(address_limit ? mw_min(address_limit / 32, BASE_IDLE) : BASE_IDLE,
                        !address_limit);
    pthread_atfork(take_lock, drop_lock, drop_lock);
}

static bool enter_mapping(void *pages, size_t size)
{
    struct mapping *mapping = mw_table_add(&mappings, (uintptr_t)pages);

    if (mapping) {
        mapping->size = size;
        mapped_bytes += size;
    }
    return mapping;
}

static void remove_mapping(struct mapping *mapping)
{
    mapped_bytes -= mapping->size;
    mw_table_remove(&mappings, mapping);
}

static void *map(size_t size)
{
    void *pages = mw_map_for_program(NULL, size, 0);

    if (!pages)
        return NULL;
    mw_lock(&lock);
    bool entered = enter_mapping(pages, size);
    mw_large_heap_release(size);
    mw_unlock(&lock);
    if (!entered)
        mw_unmap(pages, size);
    return entered ? pages : NULL;
}

void *mw_large_alloc(size_t size, bool zeroed)
{
    void *block = NULL;
    size_t dirty = 0;

    size = mw_round_up(size, page_size);
    if (size < (zeroed ? GLIBC_MAPS : largest_in_heap)) {
        mw_lock(&lock);
        block = mw_large_heap_alloc(size, &dirty);
        mw_unlock(&lock);
    }
    if (block && zeroed)
        memset(block, 0, dirty);
    return block ? block : map(size);
}

static struct mw_range *heap_block(const void *block)
{
    struct mw_range *range = mw_ranges_find(&mw_large_heap()->ranges, (uintptr_t)block);

    return range && !range->is_free ? range : NULL;
}

size_t mw_large_size(const void *block)
{
    mw_lock(&lock);
    const struct mw_range *range = heap_block(block);
    const struct mapping *mapping = range ? NULL : mw_table_find(&mappings, (uintptr_t)block);
    size_t size = range ? range->size : mapping ? mapping->size : 0;
    mw_unlock(&lock);
    return size;
}

bool mw_large_free(void *block)
{
    mw_lock(&lock);
    struct mw_range *range = heap_block(block);
    struct mapping *mapping = range ? NULL : mw_table_find(&mappings, (uintptr_t)block);
    size_t mapped = mapping ? mapping->size : 0;
    if (range)
        mw_large_heap_free(range);
    else if (mapping)
        remove_mapping(mapping);
    mw_unlock(&lock);
    if (mapped)
        mw_unmap(block, mapped);
    return range || mapped;
}

/* Under the lock, because another thread may be given the old addresses at once. */
static void *remap(struct mapping *mapping, size_t size, bool may_move)
{
    size_t old_size = mapping->size;
    void *pages = (void *)syscall(SYS_mremap, mapping->node.key, old_size, size,
                                  may_move ? MREMAP_MAYMOVE : 0);

    if (pages == MAP_FAILED)
        return NULL;
    /* The record that this frees is the one that is taken next. */
    remove_mapping(mapping);
    bool entered = enter_mapping(pages, size);
    MW_CHECK(entered);
    mw_large_heap_release(mw_excess(size, old_size));
    return pages;
}

/* Copies into fresh pages without ever holding the data twice, or touching what is still zero. */
static void move_pages(char *to, char *from, size_t size)
{
    for (size_t at = 0; at < size; at += page_size) {
        if (from[at] || memcmp(from + at, from + at + 1, page_size - 1) != 0)
            memcpy(to + at, from + at, page_size);
        if ((at + page_size) % MOVE_STEP == 0)
            mw_advise(from + at + page_size - MOVE_STEP, MOVE_STEP, MADV_DONTNEED);
    }
}

void *mw_large_resize(void *block, size_t size, bool may_move)
{
    void *resized = NULL;

    size = mw_round_up(size, page_size);
    mw_lock(&lock);
    struct mw_range *range = heap_block(block);
    struct mapping *mapping = mw_table_find(&mappings, (uintptr_t)block);
    size_t old_size = range ? range->size : 0;
    MW_DEBUG_CHECK(!range || !mapping);
    if (range && size < largest_in_heap && mw_large_heap_resize(range, size))
        resized = block;
    else if (mapping)
        resized = remap(mapping, size, may_move);
    mw_unlock(&lock);

    /* A block that has grown this far is likely to grow again. */
    if (!resized && range && may_move && size >= mw_max(GLIBC_MAPS, old_size) &&
        (resized = map(size))) {
        move_pages(resized, (char *)range->node.key, old_size);
        mw_large_free(block);
    }
    return resized;
}

bool mw_large_around(const void *address, void **block)
{
    mw_lock(&lock);
    const struct mw_range *range = mw_ranges_around(&mw_large_heap()->ranges, (uintptr_t)address);
    const struct mapping *mapping = NULL;
    while (!range && (mapping = mw_table_next(&mappings, mapping)) &&
           (uintptr_t)address - mapping->node.key >= mapping->size)
        continue;
    *block = (void *)(mapping ? mapping->node.key : range && !range->is_free ? range->node.key : 0);
    mw_unlock(&lock);
    return range || mapping;
}

struct mw_large_usage mw_large_usage(void)
{
    mw_lock(&lock);
    const struct mw_large_heap *heap = mw_large_heap();
    struct mw_large_usage usage = {heap->live, heap->idle, mapped_bytes, mappings.count};
    mw_unlock(&lock);
    return usage;
}

void mw_large_release(void)
{
    mw_lock(&lock);
    mw_large_heap_release(SIZE_MAX);
    mw_unlock(&lock);
}

void mw_large_expire(void)
{
    mw_lock(&lock);
    mw_large_heap_expire();
    mw_unlock(&lock);
}
