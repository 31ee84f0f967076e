/* The life of a block of each kind. */
#include "program.h"

static size_t in_pages(size_t size)
{
    return (size + PAGE - 1) / PAGE * PAGE;
}

static size_t most_pages(size_t size)
{
    return in_pages(size) + (settings.relies_on[WHOLE_PAGES] ? 0 : PAGE);
}

CUstream enter(struct lane *lane, int context)
{
    CALL(cuCtxSetCurrent(episode.contexts[context]));
    return lane->streams[context];
}

CUresult launch(struct lane *lane, CUstream stream, struct sim_work work)
{
    return CALL(
        cuLaunchKernel(resolved.kernel, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&work}, NULL));
}

/* Each small block may keep a page to itself. */
size_t worst_case_use(const struct lane *lane, int device)
{
    size_t use = 0;

    for (const struct block *block = lane->blocks; block < lane->blocks + SLOTS; block++)
        if (block->kind != UNUSED && block->kind != PINNED && device_of(block->context) == device)
            use += most_pages(block->size);
    return use;
}

/* What two contexts may lose by serving requests from larger blocks. */
size_t most_waste(void)
{
    return 2 * (settings.capacity / 128 + 12 * MiB);
}

static CUresult allocate_mapped(struct lane *lane, struct block *block)
{
    CUmemLocation card = {CU_MEM_LOCATION_TYPE_DEVICE, device_of(block->context)};
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = card};
    CUmemAccessDesc access = {card, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle handle;

    block->size = in_pages(block->size);
    CUresult status = CALL(cuMemCreate(&handle, block->size, &properties, 0));
    if (status != CUDA_SUCCESS)
        return status;
    CALL(cuMemAddressReserve(&block->address, block->size, 0, 0, 0));
    CALL(cuMemMap(block->address, block->size, 0, handle, 0));
    CALL(cuMemRelease(handle));
    return CALL(cuMemSetAccess(block->address, block->size, &access, 1));
}

static CUresult allocate_pitched(struct lane *lane, struct block *block)
{
    size_t width = 1000 + 24 * pick(lane, 2), height = (block->size + 1023) / 1024, pitch = 0;
    CUresult status = CALL(cuMemAllocPitch(&block->address, &pitch, width, height, 4));

    block->size = NOTE(pitch) * height;
    return status;
}

static CUresult allocate_pinned(struct lane *lane, struct block *block)
{
    unsigned flags = pick(lane, 3), seen = 0;
    void *host = NULL;
    CUresult status = flags ? CALL(cuMemHostAlloc(&host, block->size, flags))
                            : CALL(cuMemAllocHost(&host, block->size));

    if (status == CUDA_SUCCESS && CALL(cuMemHostGetFlags(&seen, host)) == CUDA_SUCCESS)
        NOTE(seen);
    block->address = (uintptr_t)host;
    return status;
}

static CUresult allocate(struct lane *lane, struct block *block, enum kind kind, CUstream stream)
{
    switch (kind) {
    case PITCHED:
        return allocate_pitched(lane, block);
    case PINNED:
        return allocate_pinned(lane, block);
    case MANAGED:
        return CALL(cuMemAllocManaged(&block->address, block->size, CU_MEM_ATTACH_GLOBAL));
    case POOLED:
        return CALL(resolved.alloc_async(&block->address, block->size, stream));
    case MAPPED:
        return allocate_mapped(lane, block);
    default:
        if (pick(lane, 2))
            return CALL(resolved.alloc(&block->address, block->size));
        return CALL(cuMemAlloc(&block->address, block->size));
    }
}

void block_allocate(struct lane *lane, struct block *block, enum kind kind, int context,
                    size_t size)
{
    /* Within its share a request must succeed, whatever the cache holds and the others do. */
    size_t share = (episode.room - most_waste()) / LANES;

    if (worst_case_use(lane, device_of(context)) + most_pages(size) > share)
        return;
    if ((kind == POOLED && !resolved.alloc_async) ||
        (kind >= MANAGED && !settings.relies_on[OTHER_KINDS]))
        kind = PLAIN;
    *block = (struct block){.context = context, .size = size};
    if (allocate(lane, block, kind, enter(lane, context)) != CUDA_SUCCESS)
        return;
    block->kind = kind;
    EQUAL(block->address % 512, 0);
    sim_claim(block->address, block->size);
    block_write(lane, block);
}

static size_t head_of(const struct block *block)
{
    return block->size < STAMP ? block->size : STAMP;
}

void block_write(struct lane *lane, struct block *block)
{
    CUstream stream = enter(lane, block->context);
    uint8_t stamp = pick(lane, 256);
    struct sim_work fill = {SIM_FILL, block->address, .size = head_of(block), .value = stamp};

    if (launch(lane, stream, fill) != CUDA_SUCCESS)
        return;
    CALL(cuMemsetD8Async(block->address + block->size - 1, stamp, 1, stream));
    block->stamp = stamp;
}

void block_check(struct lane *lane, const struct block *block)
{
    CUstream stream = enter(lane, block->context);
    uint8_t head[STAMP], tail;

    if (CALL(cuMemcpyAsync((uintptr_t)head, block->address, head_of(block), stream)) ||
        CALL(cuMemcpyDtoHAsync(&tail, block->address + block->size - 1, 1, stream)) ||
        CALL(cuStreamSynchronize(stream)))
        return;
    for (size_t i = 0; i < head_of(block); i++)
        EQUAL(head[i], block->stamp);
    EQUAL(NOTE(tail), block->stamp);
}

static CUresult free_pooled(struct lane *lane, const struct block *block)
{
    CUstream stream = enter(lane, block->context);
    CUresult status = CALL(resolved.free_async(block->address, stream));

    CALL(cuStreamSynchronize(stream)); /* which shrinks the pool */
    return status;
}

static CUresult free_mapped(struct lane *lane, const struct block *block)
{
    CUstream stream = enter(lane, block->context);
    CUresult status = CALL(cuStreamSynchronize(stream));

    if (status != CUDA_SUCCESS)
        return status;
    CALL(cuMemUnmap(block->address, block->size));
    return CALL(cuMemAddressFree(block->address, block->size));
}

void block_free(struct lane *lane, struct block *block)
{
    CUresult status;

    if (block->kind == PINNED)
        status = CALL(cuMemFreeHost((void *)block->address));
    else if (block->kind == POOLED)
        status = free_pooled(lane, block);
    else if (block->kind == MAPPED)
        status = free_mapped(lane, block);
    else if (pick(lane, 2))
        status = CALL(resolved.free(block->address));
    else
        status = CALL(cuMemFree(block->address));
    if (status == CUDA_SUCCESS)
        block->kind = UNUSED;
}
