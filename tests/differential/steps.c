/* What a lane may do while the others run. Each step is given a live block. */
#include <unistd.h>

#include "program.h"

static bool is_cacheable(const struct block *block)
{
    return block->kind == PLAIN || block->kind == PITCHED;
}

static size_t random_size(struct lane *lane)
{
    size_t size = episode.sizes[pick(lane, sizeof episode.sizes / sizeof *episode.sizes)];

    return pick(lane, 4) ? size : size - pick(lane, size / 3 + 1);
}

static void allocate(struct lane *lane, struct block *block)
{
    static const enum kind kinds[] = {PITCHED, PITCHED, PITCHED, PINNED, PINNED,
                                      PINNED,  MANAGED, POOLED,  MAPPED};
    enum kind kind = pick(lane, 3) ? PLAIN : kinds[pick(lane, sizeof kinds / sizeof *kinds)];
    int context = pick(lane, 2) ? FIRST_PRIMARY : (int)pick(lane, CONTEXTS);

    block_allocate(lane, block, kind, context, random_size(lane));
}

static void free_at_home(struct lane *lane, struct block *block)
{
    enter(lane, block->context);
    block_free(lane, block);
}

/* From any context or none, and the thread's context and capture mode are left as they were. */
static void free_elsewhere(struct lane *lane, struct block *block)
{
    uint64_t where = pick(lane, CONTEXTS + 1);
    CUcontext chosen = where < CONTEXTS ? episode.contexts[where] : NULL, current;
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

    CALL(cuCtxSetCurrent(chosen));
    block_free(lane, block);
    CALL(cuCtxGetCurrent(&current));
    NOTE(current == chosen);
    CALL(cuThreadExchangeStreamCaptureMode(&mode));
    NOTE(mode);
}

static void free_in_stream_order(struct lane *lane, struct block *block)
{
    CUstream stream = enter(lane, block->context);

    if (resolved.free_async && is_cacheable(block) &&
        CALL(resolved.free_async(block->address, stream)) == CUDA_SUCCESS)
        block->kind = UNUSED;
}

static void read_after_a_free(struct lane *lane, struct block *block)
{
    uint8_t stamp = block->stamp, *result;

    if (!settings.free_waits || !settings.relies_on[FREE_WAITS] || !is_cacheable(block))
        return;
    CUstream stream = enter(lane, block->context);
    if (CALL(cuMemAllocHost((void **)&result, 1)) != CUDA_SUCCESS)
        return;
    *result = ~stamp;
    CALL(cuMemcpyDtoHAsync(result, block->address, 1, stream));
    block_free(lane, block);
    EQUAL(*result, stamp);
    CALL(cuMemFreeHost(result));
}

static void check(struct lane *lane, struct block *block)
{
    block_check(lane, block);
}

static void copy(struct lane *lane, struct block *to)
{
    const struct block *from = &lane->blocks[pick(lane, SLOTS)];
    bool across = from->context != to->context;
    bool may_cross = episode.copies_across && episode.way_across == 5;

    if (from->kind == UNUSED || from == to || from->size < STAMP || to->size < STAMP ||
        (across && !(may_cross && is_cacheable(from) && is_cacheable(to))))
        return;
    if (across) {
        enter(lane, from->context);
        CALL(cuStreamSynchronize(lane->streams[from->context]));
    }
    CUstream stream = enter(lane, to->context);
    if (CALL(cuMemcpyAsync(to->address, from->address, STAMP, stream)) != CUDA_SUCCESS)
        return;
    CALL(cuMemcpyDtoDAsync(to->address + to->size - 1, from->address, 1, stream));
    to->stamp = from->stamp;
    if (across)
        CALL(cuStreamSynchronize(stream));
}

/* Where a real free would wait for it, the work is left pending. */
static void free_under_foreign_work(struct lane *lane, struct block *block, CUstream stream)
{
    if (!settings.free_waits_for_peers)
        CALL(cuStreamSynchronize(stream));
    if (stream != lane->streams[SECOND_PRIMARY] && stream != lane->streams[CREATED])
        CALL(cuStreamDestroy(stream));
    free_at_home(lane, block);
    if (block->kind == UNUSED)
        block_allocate(lane, block, PLAIN, block->context, block->size);
}

static void use_from_a_peer(struct lane *lane, struct block *block)
{
    if (!episode.has_peer_access || !is_cacheable(block) || block->context != FIRST_PRIMARY)
        return;
    CUstream stream = enter(lane, SECOND_PRIMARY);
    if (pick(lane, 2) && CALL(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING)) != CUDA_SUCCESS)
        return;
    launch(lane, stream, (struct sim_work){SIM_TOUCH, block->address, .size = block->size});
    free_under_foreign_work(lane, block, stream);
}

/* By each family of calls, and with no peer access. */
static void write_from_another_context(struct lane *lane, struct block *block)
{
    static const uint8_t byte;
    CUdeviceptr source = (uintptr_t)&byte;
    CUmemcpyAttributes attributes = {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    uint64_t way = episode.way_across;
#define SHAPE                                                                                     \
    .srcMemoryType = CU_MEMORYTYPE_HOST, .srcHost = &byte, .dstMemoryType = CU_MEMORYTYPE_DEVICE, \
    .dstDevice = block->address, .WidthInBytes = 1, .Height = 1

    if (!episode.copies_across || !is_cacheable(block) || block->context != FIRST_PRIMARY)
        return;
    CUstream stream = enter(lane, FIRST_PRIMARY);
    CALL(cuStreamSynchronize(stream)); /* a copy may still read the block */
    stream = enter(lane, CREATED);
    if (way == 0)
        CALL(cuMemsetD8Async(block->address, 0, 1, stream));
    else if (way == 1)
        CALL(cuMemcpy2DAsync(&(CUDA_MEMCPY2D){SHAPE}, stream));
    else if (way == 2)
        CALL(cuMemcpy3DAsync(&(CUDA_MEMCPY3D){SHAPE, .Depth = 1}, stream));
    else if (way == 3 && resolved.copy_batch && stream)
        CALL(resolved.copy_batch(&block->address, &source, &(size_t){1}, 1, &attributes,
                                 &(size_t){0}, 1, stream));
    else
        CALL(cuMemcpyHtoDAsync(block->address, &byte, 1, stream));
    free_under_foreign_work(lane, block, stream);
}

static void synchronize(struct lane *lane, struct block *block)
{
    CUstream stream = enter(lane, block->context);

    /* A wait for the context would destroy another lane's capture. */
    if (episode.captures || pick(lane, 2))
        CALL(cuStreamSynchronize(stream));
    else
        CALL(cuCtxSynchronize());
}

static void query(struct lane *lane, struct block *block)
{
    CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_CONTEXT, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                   CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    CUdeviceptr inside = block->address + pick(lane, block->size), base = 0;
    CUcontext owner = NULL;
    unsigned type = 0, sync_memops = 0;
    size_t size = 0, range = 0;

    if (!settings.relies_on[QUERIES])
        return;
    enter(lane, block->context);
    CALL(cuMemGetAddressRange(&base, &size, inside));
    CALL(cuPointerGetAttributes(3, names, (void *[]){&owner, &type, &range}, inside));
    CALL(cuPointerGetAttribute(&sync_memops, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, inside));
    NOTE(base == block->address);
    NOTE(owner == episode.contexts[block->context]);
    NOTE(type);
    NOTE(sync_memops);
    /* A block that is allocated during another thread's release may report its rounded size. */
    NOTE(episode.releases ? size >= block->size : size);
    NOTE(episode.releases ? range >= block->size : range);
}

static void identify_and_free(struct lane *lane, struct block *block)
{
    CUdeviceptr inside = block->address + pick(lane, block->size);
    unsigned long long id;

    if (!settings.relies_on[QUERIES] || !is_cacheable(block) ||
        CALL(cuPointerGetAttribute(&id, CU_POINTER_ATTRIBUTE_BUFFER_ID, inside)) != CUDA_SUCCESS)
        return;
    for (int slot = 0; slot < SLOTS; slot++)
        NOTE(id == lane->last_buffer_ids[slot]);
    lane->last_buffer_ids[block - lane->blocks] = id;
    free_at_home(lane, block);
}

/* Then it frees the block and asks for its like, which is when a cache would hand it out. */
static void export(struct lane *lane, struct block *block)
{
    CUdeviceptr inside = block->address + pick(lane, block->size);
    uint64_t way = pick(lane, 3);
    int value = 1;

    /* The simulator reads every page that it exports. */
    if (!settings.relies_on[EXPORTS] || !is_cacheable(block) || block->size > 2 * PAGE)
        return;
    enter(lane, block->context);
    if (way == 0) {
        CALL(cuPointerSetAttribute(&value, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, inside));
    } else if (way == 1 || block->size <= MiB || !resolved.export_range) {
        CALL(cuIpcGetMemHandle(&(CUipcMemHandle){0}, inside));
    } else if (!CALL(resolved.export_range(&value, block->address + 4 * KiB, 4 * KiB,
                                           CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 0))) {
        close(value);
    }
    block_free(lane, block);
    if (block->kind == UNUSED)
        block_allocate(lane, block, PLAIN, block->context, block->size);
}

static void bad_request(struct lane *lane, struct block *block)
{
    CUdeviceptr inside = block->address + pick(lane, block->size), pointer;
    size_t huge = SIZE_MAX - pick(lane, PAGE), pitch;

    enter(lane, block->context);
    CALL(cuMemAlloc(&pointer, 0));
    CALL(cuMemAlloc(NULL, block->size));
    CALL(cuMemAllocPitch(&pointer, &pitch, 1000, 1, 3));
    CALL(cuMemHostAlloc(&(void *){0}, block->size, 1 << 10));
    CALL(cuMemFree(0));
    if (inside != block->address)
        CALL(cuMemFree(inside));
    if (block->kind == PINNED)
        CALL(cuMemFree(block->address));
    else
        CALL(cuMemFreeHost((void *)block->address));
    if (settings.relies_on[FULL_CARD]) {
        CALL(cuMemAlloc(&pointer, huge));
        CALL(cuMemAlloc(&pointer, settings.capacity + 1));
        CALL(cuMemAllocPitch(&pointer, &pitch, 1000, SIZE_MAX / 512, 4));
    }
    CALL(cuCtxSetCurrent(NULL));
    CALL(cuMemAlloc(&pointer, block->size));
}

static void drop_a_spare_reference(struct lane *lane, struct block *block)
{
    CUcontext context;

    if (!episode.releases)
        return;
    enter(lane, block->context);
    if (block->context == CREATED) {
        if (CALL(cuCtxAttach(&context, 0)) == CUDA_SUCCESS)
            CALL(cuCtxDetach(context));
    } else if (CALL(cuDevicePrimaryCtxRetain(&context, device_of(block->context))) == 0) {
        CALL(cuDevicePrimaryCtxRelease(device_of(block->context)));
    }
}

/* In the modes that leave other threads alone, so their frees must not disturb it. */
static void capture(struct lane *lane, struct block *block)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_THREAD_LOCAL + pick(lane, 2);
    CUgraphExec instance;
    CUgraph graph;

    if (!episode.captures)
        return;
    CUstream stream = enter(lane, block->context);
    if (CALL(cuStreamBeginCapture(stream, mode)) != CUDA_SUCCESS)
        return;
    block_write(lane, block);
    OK(CALL(cuStreamEndCapture(stream, &graph)));
    OK(CALL(resolved.instantiate(&instance, graph, NULL, NULL, 0)));
    CALL(cuGraphLaunch(instance, stream));
    CALL(cuGraphExecDestroy(instance));
    CALL(cuGraphDestroy(graph));
}

static const struct {
    unsigned weight;
    void (*run)(struct lane *, struct block *);
} steps[] = {
    {20, drop_a_spare_reference},
    {100, block_write},
    {100, check},
    {60, copy},
    {20, synchronize},
    {50, query},
    {8, bad_request},
    {380, free_at_home},
    {120, free_elsewhere},
    {20, free_in_stream_order},
    {30, read_after_a_free},
    {15, identify_and_free},
    {5, export},
    {40, use_from_a_peer},
    {20, write_from_another_context},
    {12, capture},
};
enum { STEPS = sizeof steps / sizeof *steps, TOTAL_WEIGHT = 1000 };

void random_step(struct lane *lane)
{
    struct block *block = &lane->blocks[pick(lane, SLOTS)];
    uint64_t ticket = pick(lane, TOTAL_WEIGHT);
    size_t chosen = 0;

    while (chosen < STEPS - 1 && ticket >= steps[chosen].weight)
        ticket -= steps[chosen++].weight;
    if (block->kind == UNUSED)
        allocate(lane, block);
    else
        steps[chosen].run(lane, block);
}

bool nth_step(struct lane *lane, size_t nth)
{
    struct block *block = &lane->blocks[nth % SLOTS];

    if (nth >= STEPS)
        return false;
    if (block->kind != UNUSED)
        free_at_home(lane, block);
    block_allocate(lane, block, PLAIN, (int)pick(lane, CONTEXTS), MiB + 1);
    if (block->kind != UNUSED)
        steps[nth].run(lane, block);
    return true;
}
