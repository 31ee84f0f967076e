/* How much the cache holds, and for how long. These run under memweir only. */
#include <unistd.h>

#include "gpu.h"

enum { TENSORS = 40 };

static void step(size_t size)
{
    CUdeviceptr pointers[TENSORS];

    for (int i = 0; i < TENSORS; i++)
        pointers[i] = allocate(size);
    for (int i = 0; i < TENSORS; i++)
        launch_fill(NULL, pointers[i], 1, i);
    for (int i = 0; i < TENSORS; i++)
        OK(cuMemFree(pointers[i]));
}

static void settle_into_a_loop(void)
{
    for (int i = 0; i < 3; i++)
        step(50 * MiB);
    sim_reset_counters();
    step(50 * MiB);
    EQUAL(sim_calls("cuMemAlloc") + sim_calls("cuMemFree"), 0);
}

static void one_off_release(void)
{
    use_device(0);
    step(50 * MiB);
    printf("%lu\n", (unsigned long)(sim_used(0) / MiB));
}

static void steady_loop(void)
{
    use_device(0);
    settle_into_a_loop();
}

/* Device 0 is idle. Device 1 runs a kernel that has not ended, and so does a peer of 2. */
static void idle_memory_returns_without_a_call(void)
{
    for (int device = 0; device < 3; device++) {
        use_device(device);
        settle_into_a_loop();
    }
    CUcontext linked = use_device(2);
    use_device(3);
    OK(cuCtxEnablePeerAccess(linked, 0));
    struct sim_work endless = {.wait_flag = 1};
    OK(cuLaunchKernel(sim_function(0), 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&endless}, NULL));
    use_device(1);
    OK(cuLaunchKernel(sim_function(0), 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&endless}, NULL));

    for (int tenths = 0; tenths < 600 && sim_used(0) > 256 * MiB; tenths++)
        usleep(100000);
    CHECK(sim_used(0) <= 256 * MiB);
    sleep(2);
    EQUAL(sim_used(1), TENSORS * 50 * MiB);
    EQUAL(sim_used(2), TENSORS * 50 * MiB);
    EQUAL(sim_blocked_threads(), 0);
}

static void the_cache_leaves_headroom(void)
{
    use_device(0);
    sim_neighbour_take(0, 16 * GiB - TENSORS * 50 * MiB);
    for (int i = 0; i < 5; i++)
        step(50 * MiB);
    CHECK(sim_used(0) <= TENSORS * 50 * MiB - 500 * MiB);
}

static void pinned_memory_is_capped(void)
{
    void *blocks[TENSORS];

    use_device(0);
    for (int round = 0; round < 3; round++) {
        for (unsigned i = 0; i < TENSORS; i++)
            OK(cuMemHostAlloc(&blocks[i], 32 * MiB, i % 4));
        for (int i = 0; i < TENSORS; i++)
            OK(cuMemFreeHost(blocks[i]));
        EQUAL(sim_host_allocations(), 256 / 32);
    }
}

SCENARIOS(SCENARIO(one_off_release), SCENARIO(steady_loop),
          SCENARIO(idle_memory_returns_without_a_call), SCENARIO(the_cache_leaves_headroom),
          SCENARIO(pinned_memory_is_capped))
