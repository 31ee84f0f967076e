/* One correct program for each CUDA feature that a cache could break. Each must pass with and
 * without memweir. allocate() aborts if it is given memory that is still in use. */
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#define CUDA_ENABLE_DEPRECATED
#include "gpu.h"

static CUstream new_stream(void)
{
    CUstream stream;

    OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

static void warm_the_cache(void)
{
    OK(cuMemFree(allocate(4 * MiB)));
}

static void in_another_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;

    OK(pthread_create(&thread, NULL, function, argument));
    OK(pthread_join(thread, NULL));
}

static void *try_to_allocate(void *result)
{
    CUdeviceptr pointer;

    use_device(0);
    if ((*(CUresult *)result = cuMemAlloc(&pointer, 4 * MiB)) == CUDA_SUCCESS)
        OK(cuMemFree(pointer));
    return NULL;
}

static void a_capture_refuses_what_its_mode_says(void)
{
    use_device(0);
    for (int elsewhere = 0; elsewhere < 2; elsewhere++) {
        for (int mode = CU_STREAM_CAPTURE_MODE_GLOBAL; mode <= CU_STREAM_CAPTURE_MODE_RELAXED;
             mode++) {
            int refused = elsewhere ? mode == CU_STREAM_CAPTURE_MODE_GLOBAL
                                    : mode != CU_STREAM_CAPTURE_MODE_RELAXED;
            CUcontext context;
            CUresult result;
            CUgraph graph;
            warm_the_cache();
            CUstream stream = new_stream();
            OK(cuStreamBeginCapture(stream, mode));
            if (elsewhere)
                in_another_thread(try_to_allocate, &result);
            else
                try_to_allocate(&result);
            EQUAL(result, refused ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : CUDA_SUCCESS);
            EQUAL(cuStreamEndCapture(stream, &graph),
                  refused ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS);
            /* A context that has captured no longer caches. */
            OK(cuDevicePrimaryCtxReset(0));
            OK(cuDevicePrimaryCtxRetain(&context, 0));
            OK(cuCtxSetCurrent(context));
        }
    }
}

static void an_exported_block_is_really_freed(void)
{
    use_device(0);
    for (int way = 0; way < 3; way++) {
        CUdeviceptr pointer = allocate(4 * MiB);
        CUipcMemHandle handle;
        int value = 1;
        if (way == 0)
            OK(cuIpcGetMemHandle(&handle, pointer + MiB));
        else if (way == 1)
            OK(cuMemGetHandleForAddressRange(&value, pointer, 4 * MiB,
                                             CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 0));
        else
            OK(cuPointerSetAttribute(&value, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, pointer));
        OK(cuMemFree(pointer));
        EQUAL(sim_allocations(0), 0);
    }
}

static void a_buffer_id_is_never_seen_twice(void)
{
    unsigned long long ids[2];

    use_device(0);
    for (int i = 0; i < 2; i++) {
        CUdeviceptr pointer = allocate(MiB);
        OK(cuPointerGetAttribute(&ids[i], CU_POINTER_ATTRIBUTE_BUFFER_ID, pointer));
        OK(cuMemFree(pointer));
    }
    CHECK(ids[0] != ids[1]);
}

static void a_peers_work_is_awaited(void)
{
    sim_set_switch("FREE_WAITS_PEERS", 1);
    CUcontext owner = use_device(0), peer = use_device(1);
    OK(cuCtxEnablePeerAccess(owner, 0));
    for (int i = 0; i < 3; i++) {
        OK(cuCtxSetCurrent(owner));
        CUdeviceptr pointer = allocate(4 * MiB);
        OK(cuCtxSetCurrent(peer));
        launch_fill(NULL, pointer, 4 * MiB, i);
        OK(cuCtxSetCurrent(owner));
        OK(cuMemFree(pointer));
    }
}

static void *free_with_no_context(void *pointer)
{
    OK(cuMemFree((CUdeviceptr)pointer));
    return NULL;
}

static void *free_from_another_device(void *pointer)
{
    CUcontext mine = use_device(1), current;

    OK(cuMemFree((CUdeviceptr)pointer));
    OK(cuCtxGetCurrent(&current));
    CHECK(current == mine);
    return NULL;
}

static void a_free_from_anywhere_waits_for_the_owner(void)
{
    use_device(0);
    for (int i = 0; i < 6; i++) {
        CUdeviceptr pointer = allocate(4 * MiB);
        launch_fill(new_stream(), pointer, 4 * MiB, i);
        in_another_thread(i % 2 ? free_with_no_context : free_from_another_device, (void *)pointer);
        EQUAL(sim_pending(), 0);
    }
}

static void a_reused_block_can_be_freed_in_stream_order(void)
{
    use_device(0);
    warm_the_cache();
    CUstream stream = new_stream();
    CUdeviceptr pointer = allocate(4 * MiB);
    launch_fill(stream, pointer, 4 * MiB, 1);
    OK(cuMemFreeAsync(pointer, stream));
    CHECK(sim_pending() > 0);
    pointer = allocate(4 * MiB);
    OK(cuMemFree(pointer));
    EQUAL(cuMemFreeAsync(pointer, stream), CUDA_ERROR_INVALID_VALUE);
}

static void blocks_end_with_their_context(void)
{
    OK(cuInit(0));
    for (int round = 0; round < 8; round++) {
        CUcontext context;
        if (round % 4 < 2)
            OK(cuCtxCreate(&context, NULL, 0, 0));
        else
            context = use_device(0);
        CUdeviceptr leaked = allocate(4 * MiB);
        warm_the_cache();
        if (round % 4 == 0)
            OK(cuCtxDestroy(context));
        else if (round % 4 == 1)
            OK(cuCtxDetach(context));
        else if (round % 4 == 2)
            OK(cuDevicePrimaryCtxReset(0));
        if (round % 4 >= 2)
            OK(cuDevicePrimaryCtxRelease(0));
        EQUAL(sim_used(0), 0);
        CHECK(cuMemFree(leaked) != CUDA_SUCCESS);
    }
}

static void a_release_that_is_not_the_last_keeps_the_blocks(void)
{
    use_device(0);
    use_device(0);
    CUdeviceptr pointer = allocate(4 * MiB);
    OK(cuDevicePrimaryCtxRelease(0));
    OK(cuMemFree(pointer));
    CHECK(allocate(4 * MiB) == pointer);
    EQUAL(sim_allocations(0), 1);
}

static void a_sticky_error_reaches_free_and_then_alloc(void)
{
    use_device(0);
    CUdeviceptr pointer = allocate(4 * MiB);
    warm_the_cache();
    sim_raise_sticky(NULL, CUDA_ERROR_ILLEGAL_ADDRESS);
    EQUAL(cuMemFree(pointer), CUDA_ERROR_ILLEGAL_ADDRESS);
    EQUAL(cuMemAlloc(&pointer, 4 * MiB), CUDA_ERROR_ILLEGAL_ADDRESS);
}

static void a_forked_child_gets_no_memory(void)
{
    CUdeviceptr pointer;
    int status;

    use_device(0);
    warm_the_cache();
    if (fork() == 0)
        _exit(cuMemAlloc(&pointer, 4 * MiB));
    wait(&status);
    EQUAL(WEXITSTATUS(status), CUDA_ERROR_NOT_INITIALIZED);
    allocate(4 * MiB);
}

static CUdeviceptr freed_late;

__attribute__((destructor)) static void free_late(void)
{
    CUresult result = freed_late ? cuMemFree(freed_late) : CUDA_SUCCESS;

    if (result != CUDA_SUCCESS && result != CUDA_ERROR_DEINITIALIZED)
        _exit(1);
}

static void a_destructor_may_free(void)
{
    use_device(0);
    warm_the_cache();
    freed_late = allocate(4 * MiB);
}

static void queries_report_what_was_asked_for(void)
{
    CUdeviceptr pointer = 0, base;
    size_t size;

    use_device(0);
    for (size_t asked = 4 * MiB; asked > 3 * MiB; asked -= 300001) {
        pointer = allocate(asked);
        OK(cuMemGetAddressRange(&base, &size, pointer + asked - 1));
        EQUAL(base, pointer);
        EQUAL(size, asked);
        OK(cuPointerGetAttribute(&size, CU_POINTER_ATTRIBUTE_RANGE_SIZE, pointer + 1));
        EQUAL(size, asked);
        CHECK(cuMemGetAddressRange(&base, &size, pointer + asked) != CUDA_SUCCESS);
        OK(cuMemFree(pointer));
    }
    CHECK(cuMemGetAddressRange(&base, &size, pointer) != CUDA_SUCCESS);
    CHECK(cuIpcGetMemHandle(&(CUipcMemHandle){0}, pointer) != CUDA_SUCCESS);
}

static void pitched_images_keep_the_drivers_pitch(void)
{
    size_t first = 0, pitch;
    CUdeviceptr pointer;

    use_device(0);
    for (int i = 0; i < 20; i++) {
        OK(cuMemAllocPitch(&pointer, &pitch, 1001, 700, 4));
        first = first ? first : pitch;
        EQUAL(pitch, first);
        sim_claim(pointer, pitch * 700);
        launch_fill(NULL, pointer, pitch * 700, i);
        OK(cuMemFree(pointer));
    }
    EQUAL(cuMemAllocPitch(&pointer, &pitch, 1001, 700, 3), CUDA_ERROR_INVALID_VALUE);
}

static void pinned_memory_keeps_its_flags(void)
{
    use_device(0);
    CUdeviceptr source = allocate(MiB);
    for (unsigned i = 0; i < 40; i++) {
        unsigned flags;
        void *pinned;
        OK(cuMemHostAlloc(&pinned, MiB, i % 8));
        EQUAL(sim_pending(), 0);
        OK(cuMemHostGetFlags(&flags, pinned));
        EQUAL(flags & ~CU_MEMHOSTALLOC_DEVICEMAP, i % 8 & ~CU_MEMHOSTALLOC_DEVICEMAP);
        OK(cuMemcpyDtoHAsync(pinned, source, MiB, NULL));
        OK(cuMemFreeHost(pinned));
        CHECK(cuMemFreeHost(pinned) != CUDA_SUCCESS);
    }
}

SCENARIOS(SCENARIO(a_capture_refuses_what_its_mode_says),
          SCENARIO(an_exported_block_is_really_freed), SCENARIO(a_buffer_id_is_never_seen_twice),
          SCENARIO(a_peers_work_is_awaited), SCENARIO(a_free_from_anywhere_waits_for_the_owner),
          SCENARIO(a_reused_block_can_be_freed_in_stream_order),
          SCENARIO(blocks_end_with_their_context),
          SCENARIO(a_release_that_is_not_the_last_keeps_the_blocks),
          SCENARIO(a_sticky_error_reaches_free_and_then_alloc),
          SCENARIO(a_forked_child_gets_no_memory), SCENARIO(a_destructor_may_free),
          SCENARIO(queries_report_what_was_asked_for),
          SCENARIO(pitched_images_keep_the_drivers_pitch), SCENARIO(pinned_memory_keeps_its_flags))
