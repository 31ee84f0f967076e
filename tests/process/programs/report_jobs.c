/* Jobs for memweir report and memweir top to describe. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "gpu.h"

static void touch(size_t size)
{
    void *volatile block = malloc(size);

    CHECK(block != NULL);
    memset(block, 1, size); // NOLINT(clang-analyzer-unix.Malloc)
} // NOLINT(clang-analyzer-unix.Malloc)

static void grows_in_small_blocks(void)
{
    for (int i = 0; i < 1 << 20; i++)
        touch(1000);
}

static void grows_in_large_blocks(void)
{
    for (int i = 0; i < 100; i++)
        touch(10 * MiB);
}

static void fills_one_huge_block(void)
{
    touch(GiB);
}

static void fills_a_block_on_a_full_heap(void)
{
    for (int i = 0; i < 150000; i++)
        touch(1000);
    touch(140 * MiB);
}

static void is_killed_far_from_the_limit(void)
{
    touch(40 * MiB);
    raise(SIGKILL);
}

static void wait_for_end_of_input(void)
{
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
}

static void holds_host_memory(void)
{
    touch(100 * MiB);
    wait_for_end_of_input();
}

static void holds_gpu_memory(void)
{
    use_device(0);
    allocate(300 * MiB);
    for (int i = 0; i < 9; i++)
        OK(cuMemFree(allocate(20 * MiB)));
    wait_for_end_of_input();
}

static void spikes_and_settles(void)
{
    use_device(0);
    OK(cuMemFree(allocate(900 * MiB)));
    allocate(300 * MiB);
    usleep(400000);
}

static void opens_a_context_on_gpu_0_first(void)
{
    const char *rank = getenv("RANK");

    use_device(0);
    use_device(rank ? *rank - '0' : 0);
    allocate(100 * MiB);
}

static void runs_out_after_a_bad_free(void)
{
    static char not_a_block[64];
    char *volatile pointer = not_a_block;
    CUdeviceptr block;

    free(pointer); // NOLINT(clang-analyzer-unix.Malloc)
    use_device(0);
    allocate(600 * MiB);
    usleep(20000);
    EQUAL(cuMemAlloc(&block, 2 * GiB), CUDA_ERROR_OUT_OF_MEMORY);
    exit(1);
}

SCENARIOS(SCENARIO(grows_in_small_blocks), SCENARIO(grows_in_large_blocks),
          SCENARIO(fills_one_huge_block), SCENARIO(fills_a_block_on_a_full_heap),
          SCENARIO(is_killed_far_from_the_limit), SCENARIO(holds_host_memory),
          SCENARIO(holds_gpu_memory), SCENARIO(spikes_and_settles),
          SCENARIO(opens_a_context_on_gpu_0_first), SCENARIO(runs_out_after_a_bad_free))
