/* The promises of --free=ordered, with either arena. An alarm ends a free that blocks. */
#include <unistd.h>

#include "gpu.h"

enum { SECONDS_TO_DEADLOCK = 8 };

/* A block with a kernel on it that cannot end before flag 1 is set. */
static CUdeviceptr busy_block(size_t size)
{
    CUdeviceptr block = allocate(size);
    struct sim_work work = {SIM_FILL, block, .size = 1, .value = 1, .wait_flag = 1};
    CUstream stream;

    alarm(SECONDS_TO_DEADLOCK);
    OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    OK(cuLaunchKernel(sim_function(0), 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&work}, NULL));
    return block;
}

static void the_caller_goes_on_and_the_next_owner_follows_the_old(void)
{
    unsigned char byte;
    CUstream other;

    use_device(0);
    CUdeviceptr block = busy_block(MiB);
    OK(cuMemFree(block));
    EQUAL(allocate(MiB), block);
    OK(cuStreamCreate(&other, CU_STREAM_NON_BLOCKING));
    launch_fill(other, block, 1, 2);
    EQUAL(sim_waits(), 0);

    sim_set_flag(1, 1);
    OK(cuStreamSynchronize(other));
    EQUAL(sim_pending(), 0);
    OK(cuMemcpyDtoH(&byte, block, 1));
    EQUAL(byte, 2);
}

static void a_large_release_goes_back_only_once_the_gpu_is_quiet(void)
{
    use_device(0);
    OK(cuMemFree(busy_block(GiB)));
    EQUAL(sim_used(0), GiB);
    sim_set_flag(1, 1);
    sim_complete();
    while (sim_used(0) > 256 * MiB)
        usleep(10000);
    EQUAL(sim_blocking_waits(), 0);
}

static void out_of_memory_waits_before_it_takes_the_block(void)
{
    use_device(0);
    CUdeviceptr block = busy_block(64 * MiB);
    sim_neighbour_take(0, SIZE_MAX);
    OK(cuMemFree(block));
    sim_set_flag(1, 1);
    allocate(KiB);
    EQUAL(sim_pending(), 0);
}

static void a_capture_survives_a_free(void)
{
    CUstream stream;

    use_device(0);
    CUdeviceptr block = allocate(MiB);
    OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    OK(cuMemFree(block));
    EQUAL(sim_calls("cuCtxRecordEvent"), 0);
    OK(cuStreamEndCapture(stream, &(CUgraph){0}));
}

static void a_new_peer_does_not_overtake_the_old_owner(void)
{
    CUcontext owner = use_device(0);

    OK(cuMemFree(busy_block(MiB)));
    CUdeviceptr block = allocate(MiB);
    sim_set_flag(1, 1);
    use_device(1);
    OK(cuCtxEnablePeerAccess(owner, 0));
    sim_claim(block, MiB);
}

/* Run on a driver from before 12.5. */
static void an_old_driver_waits(void)
{
    use_device(0);
    CUdeviceptr block = allocate(MiB);
    launch_fill(NULL, block, 1, 1);
    OK(cuMemFree(block));
    EQUAL(sim_pending(), 0);
    EQUAL(allocate(MiB), block);
}

SCENARIOS(SCENARIO(the_caller_goes_on_and_the_next_owner_follows_the_old),
          SCENARIO(a_large_release_goes_back_only_once_the_gpu_is_quiet),
          SCENARIO(out_of_memory_waits_before_it_takes_the_block),
          SCENARIO(a_capture_survives_a_free), SCENARIO(a_new_peer_does_not_overtake_the_old_owner),
          SCENARIO(an_old_driver_waits))
