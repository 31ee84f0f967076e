/* The promises of --arena=packed. */
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "gpu.h"

static int first_byte(CUdeviceptr pointer)
{
    unsigned char byte;

    OK(cuMemcpyDtoH(&byte, pointer, 1));
    return byte;
}

static CUstream new_stream(void)
{
    CUstream stream;

    OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

static void holes_are_moved_without_passing_through_the_driver(void)
{
    CUdeviceptr blocks[32];
    size_t available;

    use_device(0);
    for (int i = 0; i < 32; i++)
        launch_fill(NULL, blocks[i] = allocate(8 * MiB), 1, i);
    sim_neighbour_take(0, SIZE_MAX);
    for (int i = 0; i < 32; i += 2)
        OK(cuMemFree(blocks[i]));
    OK(cuMemGetInfo(&available, &(size_t){0}));
    EQUAL(available, 128 * MiB);

    sim_reset_counters();
    launch_fill(NULL, allocate(128 * MiB), 128 * MiB, 1);
    EQUAL(sim_calls("cuMemRelease"), 0);
    EQUAL(sim_calls("cuMemSetAccess"), 1);
    EQUAL(sim_waits(), 0);
    for (int i = 1; i < 32; i += 2)
        EQUAL(first_byte(blocks[i]), i);
}

static void a_release_goes_back_and_a_loop_stays(void)
{
    use_device(0);
    OK(cuMemFree(allocate(2 * GiB)));
    EQUAL(sim_used(0), 256 * MiB);
    OK(cuMemFree(allocate(2 * GiB)));
    sim_reset_counters();
    for (size_t size = 2 * GiB; size > GiB; size -= 99 * MiB + 1)
        OK(cuMemFree(allocate(size)));
    EQUAL(sim_calls("cuMemMap") + sim_calls("cuMemUnmap") + sim_calls("cuMemAlloc"), 0);
}

static void idle_pages_make_way_for_other_calls(void)
{
    uint64_t (*release_cache)(void) = dlsym(RTLD_DEFAULT, "memweir_release_cache");

    use_device(0);
    OK(cuMemFree(allocate(200 * MiB)));
    sim_neighbour_take(0, SIZE_MAX);
    OK(cuMemAllocManaged(&(CUdeviceptr){0}, 150 * MiB, CU_MEM_ATTACH_GLOBAL));
    EQUAL(release_cache(), 50 * MiB);
}

static void a_peer_reaches_old_and_new_pages_and_is_not_waited_for(void)
{
    CUcontext owner = use_device(0);
    CUdeviceptr old = allocate(3 * MiB);
    CUcontext peer = use_device(1);

    OK(cuCtxEnablePeerAccess(owner, 0));
    OK(cuCtxSetCurrent(owner));
    CUdeviceptr fresh = allocate(40 * MiB);
    OK(cuCtxSetCurrent(peer));
    launch_fill(NULL, old, 3 * MiB, 1);
    launch_fill(NULL, fresh, 40 * MiB, 2);
    OK(cuCtxSetCurrent(owner));
    OK(cuMemFree(fresh));
    EQUAL(sim_pending(), 2);
    CUdeviceptr other = allocate(40 * MiB);
    sim_complete();
    OK(cuMemFree(other));
    EQUAL(allocate(40 * MiB), fresh);
    EQUAL(first_byte(old), 1);
}

static void copies_between_devices_need_no_peer_access(void)
{
    use_device(0);
    CUdeviceptr source = allocate(MiB);
    OK(cuMemsetD8(source, 7, MiB));
    OK(cuCtxSynchronize());
    use_device(1);
    CUdeviceptr linear = allocate(MiB), rows = allocate(MiB);
    CUDA_MEMCPY2D job = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                         .srcDevice = source,
                         .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                         .dstDevice = rows,
                         .WidthInBytes = 16,
                         .Height = 1};

    OK(cuMemcpyDtoDAsync(linear, source, MiB, NULL));
    OK(cuMemcpy2DAsync(&job, NULL));
    OK(cuMemFree(source));
    use_device(0);
    allocate(MiB);
    sim_complete();
    EQUAL(first_byte(linear) + first_byte(rows), 14);
}

static void a_free_under_capture_is_deferred_and_the_arena_goes_on(void)
{
    use_device(0);
    CUstream stream = new_stream();
    CUdeviceptr freed = allocate(MiB), kept = allocate(MiB);

    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    launch_fill(stream, kept, 1, 1);
    OK(cuMemFree(freed));
    EQUAL(sim_calls("cuCtxSynchronize"), 0);
    OK(cuStreamEndCapture(stream, &(CUgraph){0}));
    OK(cuMemFree(kept));
    sim_reset_counters();
    EQUAL(allocate(MiB) + allocate(MiB), freed + kept);
    EQUAL(sim_calls("cuMemAlloc") + sim_calls("cuMemMap"), 0);
}

static void an_async_free_waits_for_nothing_until_the_card_is_full(void)
{
    use_device(0);
    CUstream stream = new_stream();
    CUdeviceptr first = allocate(64 * MiB);

    launch_fill(stream, first, 1, 1);
    OK(cuMemFreeAsync(first, stream));
    EQUAL(cuMemFree(first), CUDA_ERROR_INVALID_VALUE);
    CHECK(allocate(64 * MiB) != first);
    EQUAL(sim_waits(), 0);
    sim_neighbour_take(0, SIZE_MAX);
    EQUAL(allocate(64 * MiB), first);
}

static void a_reset_returns_live_and_idle_pages(void)
{
    use_device(0);
    CUdeviceptr live = allocate(10 * MiB);

    OK(cuMemFree(allocate(10 * MiB)));
    OK(cuDevicePrimaryCtxReset(0));
    EQUAL(sim_used(0), 0);
    use_device(0);
    EQUAL(cuMemFree(live), CUDA_ERROR_INVALID_VALUE);
    launch_fill(NULL, live = allocate(MiB), 1, 5);
    EQUAL(first_byte(live), 5);
    EQUAL(sim_calls("cuMemAlloc"), 0);
}

static void a_smaller_range_is_taken_and_plain_blocks_follow_it(void)
{
    use_device(0);
    for (int nth = 1; nth <= 8; nth++)
        sim_fail("cuMemAddressReserve", nth, CUDA_ERROR_OUT_OF_MEMORY);
    allocate(100 * MiB);
    EQUAL(sim_calls("cuMemAlloc"), 0);
    OK(cuMemFree(allocate(GiB)));
    EQUAL(sim_calls("cuMemAlloc"), 1);
}

static void a_forked_child_gets_the_drivers_answer(void)
{
    int status;

    use_device(0);
    CUdeviceptr live = allocate(MiB);
    OK(cuMemFree(allocate(MiB)));
    if (fork() == 0) {
        EQUAL(cuMemAlloc(&(CUdeviceptr){0}, MiB), CUDA_ERROR_NOT_INITIALIZED);
        EQUAL(cuMemFree(live), CUDA_ERROR_NOT_INITIALIZED);
        _exit(0);
    }
    wait(&status);
    OK(status);
}

static void no_handle_to_a_shared_page_gets_out(void)
{
    use_device(0);
    for (int i = 0; i < 2; i++)
        EQUAL(cuIpcGetMemHandle(&(CUipcMemHandle){0}, allocate(KiB)), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuMemRetainAllocationHandle(&(CUmemGenericAllocationHandle){0}, (void *)allocate(KiB)),
          CUDA_ERROR_INVALID_VALUE);
}

static void without_vmm_whole_blocks_are_cached(void)
{
    sim_set_switch("VMM", 0);
    for (int device = 0; device < 2; device++) {
        use_device(device);
        OK(cuMemFree(allocate(MiB)));
        OK(cuIpcGetMemHandle(&(CUipcMemHandle){0}, allocate(MiB)));
    }
    EQUAL(sim_calls("cuMemAlloc"), 2);
}

/* Run with --cache=24M. */
static void a_fixed_cache_is_honoured(void)
{
    use_device(0);
    for (int step = 0; step < 3; step++) {
        OK(cuMemFree(allocate(100 * MiB)));
        EQUAL(sim_used(0), 24 * MiB);
    }
}

/* Run with --reserve=1G. */
static void reserved_pages_stay_mapped(void)
{
    use_device(0);
    OK(cuMemFree(allocate(GiB)));
    EQUAL(sim_calls("cuMemUnmap"), 0);
    EQUAL(sim_used(0), GiB);
}

static void the_card_runs_out(void)
{
    use_device(0);
    for (int i = 0; i < 3; i++)
        allocate(10 * MiB);
    sim_neighbour_take(0, SIZE_MAX);
    EQUAL(cuMemAlloc(&(CUdeviceptr){0}, 10 * MiB), CUDA_ERROR_OUT_OF_MEMORY);
}

SCENARIOS(SCENARIO(the_card_runs_out), SCENARIO(holes_are_moved_without_passing_through_the_driver),
          SCENARIO(a_release_goes_back_and_a_loop_stays),
          SCENARIO(idle_pages_make_way_for_other_calls),
          SCENARIO(a_peer_reaches_old_and_new_pages_and_is_not_waited_for),
          SCENARIO(copies_between_devices_need_no_peer_access),
          SCENARIO(a_free_under_capture_is_deferred_and_the_arena_goes_on),
          SCENARIO(an_async_free_waits_for_nothing_until_the_card_is_full),
          SCENARIO(a_reset_returns_live_and_idle_pages),
          SCENARIO(a_smaller_range_is_taken_and_plain_blocks_follow_it),
          SCENARIO(a_forked_child_gets_the_drivers_answer),
          SCENARIO(no_handle_to_a_shared_page_gets_out),
          SCENARIO(without_vmm_whole_blocks_are_cached), SCENARIO(a_fixed_cache_is_honoured),
          SCENARIO(reserved_pages_stay_mapped))
