/* What has a certain result only while no other thread runs. */
#include <dlfcn.h>
#include <pthread.h>

#include "program.h"

/* Leaves a block in the cache, with that context current. */
static CUdeviceptr warm(struct lane *lane, int context, size_t size)
{
    CUdeviceptr pointer = 0;

    enter(lane, context);
    if (CALL(cuMemAlloc(&pointer, size)) == CUDA_SUCCESS) {
        sim_claim(pointer, size);
        CALL(cuMemFree(pointer));
    }
    return pointer;
}

/* Another thread could be given the address at any moment. */
void bad_frees(struct lane *lane)
{
    int context = (int)pick(lane, CONTEXTS);
    CUdeviceptr freed = warm(lane, context, 1 + pick(lane, PAGE));
    void *host;

    CUstream stream = enter(lane, (int)pick(lane, CONTEXTS));
    CALL(cuMemFree(freed));
    if (resolved.free_async)
        CALL(resolved.free_async(freed, stream));
    if (settings.relies_on[QUERIES]) {
        CALL(cuMemGetAddressRange(NULL, NULL, freed));
        CALL(cuPointerGetAttribute(&(int){0}, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, freed));
    }
    CALL(cuIpcGetMemHandle(&(CUipcMemHandle){0}, freed));
    CALL(cuMemFree((uintptr_t)&host));
    if (CALL(cuMemAllocHost(&host, 4 * KiB)) == CUDA_SUCCESS) {
        CALL(cuMemFreeHost(host));
        CALL(cuMemFreeHost(host));
    }
}

void take_what_is_free(struct lane *lane)
{
    int context = (int)pick(lane, CONTEXTS);
    size_t available = 0, total = 0, used = most_waste();

    if (!settings.relies_on[FREE_MEMORY])
        return;
    for (int each = 0; each < CONTEXTS; each++) {
        enter(lane, each);
        CALL(cuCtxSynchronize());
    }
    enter(lane, context);
    OK(CALL(cuMemGetInfo(&available, &total)));
    for (int each = 0; each < LANES; each++)
        used += worst_case_use(&episode.lanes[each], device_of(context));
    NOTE(total);
    /* A failed query inside memweir can only make it report the driver's own figure. */
    CHECK(settings.faulty || available + used >= episode.room);
    if (!settings.relies_on[FULL_CARD])
        return;
    /* A small block that is allocated during another thread's release is not counted, and so may
     * hold a page that reads as idle. */
    size_t doubtful = episode.releases ? used - most_waste() : 0;
    warm(lane, context, available > doubtful ? available - doubtful : 1);
    if (pick(lane, 2))
        CALL(cuMemAlloc(&(CUdeviceptr){0}, episode.room + 1));
}

struct intrusion {
    struct lane *lane;
    int context;
    CUdeviceptr victim;
};

/* A call that a capture may refuse, from a thread in a random mode. */
static void *intrude(void *argument)
{
    struct intrusion *intrusion = argument;
    struct lane *lane = intrusion->lane;
    CUstreamCaptureMode mode = pick(lane, 3);
    uint64_t way = pick(lane, 4);
    void *host;

    enter(lane, intrusion->context);
    CALL(cuThreadExchangeStreamCaptureMode(&mode));
    if (way == 0)
        warm(lane, intrusion->context, MiB);
    else if (way == 1 && CALL(cuMemFree(intrusion->victim)) == CUDA_SUCCESS)
        intrusion->victim = 0;
    else if (way == 2 && CALL(cuMemAllocHost(&host, 4 * KiB)) == CUDA_SUCCESS)
        CALL(cuMemFreeHost(host));
    else if (way == 3)
        CALL(cuMemGetInfo(&(size_t){0}, &(size_t){0}));
    CALL(cuThreadExchangeStreamCaptureMode(&mode));
    return NULL;
}

void capture_and_intrude(struct lane *lane)
{
    struct intrusion intrusion = {lane, (int)pick(lane, CONTEXTS), 0};
    int context = (int)pick(lane, CONTEXTS);
    CUstreamCaptureMode mode = pick(lane, 3);
    CUgraph graph;
    pthread_t thread;

    enter(lane, intrusion.context);
    OK(CALL(cuMemAlloc(&intrusion.victim, MiB)));
    warm(lane, intrusion.context, MiB);
    CUstream stream = enter(lane, context);
    OK(CALL(cuStreamBeginCapture(stream, mode)));
    if (pick(lane, 2)) {
        intrude(&intrusion);
    } else {
        OK(pthread_create(&thread, NULL, intrude, &intrusion));
        OK(pthread_join(thread, NULL));
    }
    enter(lane, context);
    /* Not repeated once it has ended an invalidated capture, whatever else failed meanwhile. */
    CUresult status;
    do
        status = cuStreamEndCapture(stream, &graph);
    while (status == CUDA_ERROR_OUT_OF_MEMORY || status == CUDA_ERROR_UNKNOWN);
    if (CALL(status) == CUDA_SUCCESS)
        CALL(cuGraphDestroy(graph));
    CALL(cuMemFree(intrusion.victim));
}

/* A replay after the free is the program's mistake, and must fare no better under a cache. */
void use_what_a_graph_has_lost(struct lane *lane)
{
    CUstream stream = enter(lane, (int)pick(lane, CONTEXTS));
    CUdeviceptr block;
    CUgraph graph;

    if (!settings.relies_on[EXPORTS] || settings.faulty)
        return;
    OK(CALL(cuMemAlloc(&block, 1 + pick(lane, PAGE))));
    OK(CALL(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL)));
    launch(lane, stream, (struct sim_work){SIM_FILL, block, .size = 1});
    OK(CALL(cuStreamEndCapture(stream, &graph)));
    CALL(cuGraphDestroy(graph));
    CALL(cuMemFree(block));
    CALL(cuMemsetD8Async(block, 0, 1, stream));
}

/* As in NCCL, the peer's kernel ends only through something that follows the free. */
void free_beside_a_spinning_peer(struct lane *lane)
{
    CUdeviceptr block;

    if (settings.free_waits_for_peers || !settings.relies_on[OTHER_KINDS] || settings.faulty)
        return;
    enter(lane, FIRST_PRIMARY);
    OK(CALL(cuMemAlloc(&block, MiB)));
    sim_set_flag(1, 0);
    launch(lane, enter(lane, SECOND_PRIMARY), (struct sim_work){.wait_flag = 1});
    enter(lane, FIRST_PRIMARY);
    CALL(cuMemFree(block));
    sim_set_flag(1, 1);
    sim_complete();
}

/* The library binds to the driver itself, and may be given the address of a cached block. */
void reset_unseen(struct lane *lane, const char *library)
{
    if (!settings.relies_on[EXPORTS])
        return;
    OK(cuDevicePrimaryCtxRetain(&episode.contexts[FIRST_PRIMARY], 0));
    warm(lane, FIRST_PRIMARY, 4 * MiB);
    CUdeviceptr (*reset_and_allocate)(size_t) =
        dlsym(dlopen(library, RTLD_NOW | RTLD_DEEPBIND), "reset_and_allocate");
    CALL(cuMemFree(reset_and_allocate(4 * MiB)));
    warm(lane, FIRST_PRIMARY, 4 * MiB);
}

void enable_peer_access(struct lane *lane)
{
    enter(lane, SECOND_PRIMARY);
    CALL(cuCtxEnablePeerAccess(episode.contexts[FIRST_PRIMARY], 0));
    episode.has_peer_access = true;
}

/* A kernel faults and some call reports it. From then on, no context of that card hides it. */
void fault_and_go_on(struct lane *lane)
{
    int context = (int)pick(lane, CONTEXTS);
    uint64_t way = pick(lane, 6);
    CUdeviceptr live;
    void *host;

    for (int each = 0; each < CONTEXTS; each++)
        warm(lane, each, MiB);
    CUstream stream = enter(lane, context);
    OK(CALL(cuMemAlloc(&live, 1)));
    OK(CALL(cuMemAllocHost(&host, 1)));
    CALL(cuMemFreeHost(host));
    sim_raise_sticky(NULL, CUDA_ERROR_ILLEGAL_ADDRESS);
    if (way == 0)
        CALL(cuCtxSynchronize());
    else if (way == 1 && settings.relies_on[FREE_WAITS])
        CALL(cuMemFree(live));
    else if (way == 2)
        launch(lane, stream, (struct sim_work){0});
    else if (way == 3)
        CALL(cuMemcpyDtoH(&(char){0}, live, 1));
    else if (way == 4)
        CALL(cuMemGetAddressRange(NULL, NULL, live));
    else
        CALL(cuStreamSynchronize(stream));
    if (CALL(cuMemAllocHost(&host, 1)) == CUDA_SUCCESS)
        CALL(cuMemFreeHost(host));
    for (int each = 0; each < CONTEXTS; each++)
        warm(lane, each, MiB);
    /* Only the simulator can cure it, which lets the program go on to its next episode. */
    sim_raise_sticky(episode.contexts[context], CUDA_SUCCESS);
    CALL(cuMemFree(live));
}
