/* Blocks: every range that the driver knows, and the pages behind them.
 *
 * A device pointer is a host address in an untouched mapping, so it costs nothing until written.
 * Allocating and freeing make no system call, except to map more addresses or to hand back a
 * large block that was written. Memory keeps its old contents otherwise. */
#include "driver.h"

#include <sys/mman.h>

#define REGION (32768 * MIB)
#define WORTH_RETURNING (16 * MIB)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

static struct node *blocks;
static struct node *regions; /* key: address, tie: size */
static struct space free_pages;
static LIST_HEAD(, block) retired;
static uint64_t last_id;

uint64_t addresses_map(uint64_t size, uint64_t alignment, int protection)
{
    char *start = mmap(NULL, size + alignment, protection, ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return 0;
    uint64_t address = round_up((uintptr_t)start, alignment);
    uint64_t before = address - (uintptr_t)start;
    if (before)
        munmap(start, before);
    munmap(bytes_at(address + size), alignment - before);
    madvise(bytes_at(address), size, MADV_DONTDUMP);
    madvise(bytes_at(address), size, MADV_NOHUGEPAGE);
    return address;
}

void addresses_reset(uint64_t address, uint64_t size, int protection)
{
    if (mmap(bytes_at(address), size, protection, ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
        fatal("the host cannot remap device addresses");
}

bool addresses_are_ours(uint64_t address)
{
    const struct node *region = tree_floor(regions, address);
    return region && address - region->key < region->tie;
}

static CUresult pages_take(uint64_t *address, uint64_t size, int payer)
{
    TRY(card_charge(payer, size));
    *address = space_take(&free_pages, size);
    if (*address)
        return CUDA_SUCCESS;
    uint64_t grown = size > REGION ? size : REGION;
    *address = addresses_map(grown, PAGE, PROT_READ | PROT_WRITE);
    if (!*address) {
        card_refund(payer, size);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    struct node *region = new_object(sizeof *region);
    *region = (struct node){.key = *address, .tie = grown};
    tree_insert(&regions, region);
    if (grown > size)
        space_give(&free_pages, *address + size, grown - size);
    return CUDA_SUCCESS;
}

static void pages_give(uint64_t address, uint64_t size, int payer)
{
    ipc_unshare(address, size);
    space_give(&free_pages, address, size);
    card_refund(payer, size);
}

/* A pool has already paid for its pages, and pinned ones are the host's. */
static int payer_of(enum block_kind kind, CUcontext context)
{
    return kind == BLOCK_DEVICE || kind == BLOCK_MANAGED ? context->device : HOST;
}

static struct space *shared_pages(enum block_kind kind, CUcontext context, CUmemoryPool pool)
{
    if (kind == BLOCK_POOL)
        return pool_pages(pool);
    if (kind == BLOCK_PINNED)
        return &context->host_pages;
    return kind == BLOCK_MANAGED ? &context->managed_pages : &context->device_pages;
}

static uint64_t *live_count(const struct block *block)
{
    if (block->kind == BLOCK_PINNED || block->kind == BLOCK_REGISTERED)
        return &statistics.host_allocations;
    bool borrowed = block->kind == BLOCK_IMPORTED || block->kind == BLOCK_MAPPED;
    return borrowed ? NULL : &devices[block->device].allocations;
}

static struct block *block_new(struct block initial)
{
    struct block *block = new_object(sizeof *block);
    *block = initial;
    block->id = ++last_id;
    tree_insert(&blocks, &block->node);
    uint64_t *count = live_count(block);
    if (count)
        ++*count;
    return block;
}

struct block *block_add(enum block_kind kind, uint64_t address, uint64_t size, CUcontext context)
{
    return block_new((struct block){.node.key = address,
                                    .kind = kind,
                                    .size = size,
                                    .span = size,
                                    .context = context,
                                    .device = context ? context->device : HOST});
}

static CUresult place(uint64_t *address, uint64_t span, struct space *shared, int payer)
{
    if (span > MIB)
        return pages_take(address, span, payer);
    *address = space_take(shared, span);
    if (!*address) {
        TRY(pages_take(address, PAGE, payer));
        space_give(shared, *address + span, PAGE - span);
    }
    return CUDA_SUCCESS;
}

CUresult block_allocate(struct block **out, enum block_kind kind, uint64_t size, CUcontext context,
                        CUmemoryPool pool)
{
    if (size > MAX_REQUEST)
        return CUDA_ERROR_OUT_OF_MEMORY;
    uint64_t span = round_up(size, size > MIB ? PAGE : GRAIN);
    uint64_t address;
    if (pool)
        TRY(pool_take(pool, span));
    CUresult result =
        place(&address, span, shared_pages(kind, context, pool), payer_of(kind, context));
    if (result) {
        if (pool)
            pool_give(pool, span);
        return result;
    }
    *out = block_new((struct block){.node.key = address,
                                    .kind = kind,
                                    .size = size,
                                    .span = span,
                                    .context = context,
                                    .pool = pool,
                                    .device = pool ? pool_device(pool) : context->device});
    return CUDA_SUCCESS;
}

static void unplace(const struct block *block)
{
    uint64_t address = block->node.key;
    int payer = payer_of(block->kind, block->context);
    if (block->span >= WORTH_RETURNING && (block->written || block->kind != BLOCK_DEVICE))
        madvise(bytes_at(address), block->span, MADV_DONTNEED);
    if (block->span > MIB)
        pages_give(address, block->span, payer);
    else if (space_give(shared_pages(block->kind, block->context, block->pool), address,
                        block->span))
        pages_give(address / PAGE * PAGE, PAGE, payer);
    if (block->pool)
        pool_give(block->pool, block->span);
}

static void uncount(struct block *block)
{
    uint64_t *count = live_count(block);
    if (count)
        --*count;
}

void block_release(struct block *block)
{
    if (block->freed)
        LIST_REMOVE(block, link);
    else
        uncount(block);
    tree_remove(&blocks, &block->node);
    if (block->kind == BLOCK_IMPORTED)
        ipc_unmap(block);
    else if (block->kind != BLOCK_REGISTERED && block->kind != BLOCK_MAPPED)
        unplace(block);
    marker_clear(&block->release_after);
    free(block);
}

void block_retire(struct block *block, const struct marker *after)
{
    if (marker_reached(after)) {
        block_release(block);
        return;
    }
    uncount(block);
    block->freed = true;
    marker_merge(&block->release_after, after);
    LIST_INSERT_HEAD(&retired, block, link);
}

void blocks_reap(void)
{
    for (struct block *block = LIST_FIRST(&retired), *next; block; block = next) {
        next = LIST_NEXT(block, link);
        if (marker_reached(&block->release_after))
            block_release(block);
    }
}

bool blocks_hurry(void)
{
    if (LIST_EMPTY(&retired))
        return false;
    struct marker needed = {0};
    for (struct block *block = LIST_FIRST(&retired); block; block = LIST_NEXT(block, link))
        marker_merge(&needed, &block->release_after);
    work_advance(&needed);
    blocks_reap();
    return true;
}

void blocks_end_context(CUcontext context)
{
    uint64_t from = 0;
    for (struct block *block; (block = (struct block *)tree_ceiling(blocks, from));) {
        from = block->node.key + 1;
        if (block->context == context)
            block_release(block);
    }
}

struct block *block_holding(uint64_t address)
{
    struct block *block = (struct block *)tree_floor(blocks, address);
    return block && address - block->node.key < block->size ? block : NULL;
}

struct block *block_find(uint64_t address)
{
    struct block *block = block_holding(address);
    return block && !block->freed && !block->is_array ? block : NULL;
}

bool blocks_overlap(uint64_t address, uint64_t size)
{
    const struct block *last = (struct block *)tree_floor(blocks, address + size - 1);
    return last && last->node.key + last->size > address;
}

bool block_covers(const struct block *block, uint64_t address, uint64_t size)
{
    for (;;) {
        uint64_t end = block->node.key + block->size;
        if (size <= end - address)
            return true;
        if (block->kind != BLOCK_MAPPED)
            return false;
        block = block_find(end);
        if (!block || block->kind != BLOCK_MAPPED)
            return false;
    }
}
