/* A library asks for 400 MiB of a card of 1 GiB, while 800 MiB lies idle in PyTorch's cache. */
#include "gpu.h"
#include "small_torch.h"

static CUresult ask(void)
{
    return cuMemAlloc(&(CUdeviceptr){0}, 400 * MiB);
}

static void fill_cache(enum emptying how)
{
    use_device(0);
    torch_free(torch_alloc(800 * MiB), 800 * MiB);
    torch_set_emptying(how);
    EQUAL(torch_profiled(), 2);
}

static void rescued_library(void)
{
    fill_cache(EMPTIES);
    OK(ask());
    OK(ask());
    EQUAL(torch_emptyings(), 1);
}

static void rescued_launch(void)
{
    fill_cache(EMPTIES);
    CUdeviceptr block = allocate(MiB);
    sim_fail("cuLaunchKernel", 1, CUDA_ERROR_OUT_OF_MEMORY);
    launch_fill(NULL, block, 1, 0);
    EQUAL(torch_emptyings(), 1);
}

static void refused_after_an_exception(void)
{
    fill_cache(THROWS);
    EQUAL(ask(), CUDA_ERROR_OUT_OF_MEMORY);
    EQUAL(torch_emptyings(), 1);
}

static void refused_after_a_wait_that_does_not_end(void)
{
    fill_cache(HANGS);
    for (int i = 0; i < 100; i++)
        EQUAL(ask(), CUDA_ERROR_OUT_OF_MEMORY);
    EQUAL(torch_emptyings(), 1);
}

static void refused_again_and_again_with_few_tries(void)
{
    fill_cache(THROWS);
    for (int i = 0; i < 200; i++)
        EQUAL(ask(), CUDA_ERROR_OUT_OF_MEMORY);
    CHECK(torch_emptyings() <= 10);
}

static void refused_when_pytorch_asks(void)
{
    fill_cache(EMPTIES);
    EQUAL(torch_alloc(400 * MiB), 0);
    EQUAL(torch_emptyings(), 0);
    EQUAL(torch_profiled(), 3);
}

static void refused_when_it_would_not_be_enough(void)
{
    fill_cache(EMPTIES);
    allocate(200 * MiB);
    EQUAL(cuMemAlloc(&(CUdeviceptr){0}, 900 * MiB), CUDA_ERROR_OUT_OF_MEMORY);
    EQUAL(torch_emptyings(), 0);
}

static void refused_during_a_capture(void)
{
    CUstream stream;

    fill_cache(EMPTIES);
    OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    EQUAL(ask(), CUDA_ERROR_OUT_OF_MEMORY);
    OK(cuStreamEndCapture(stream, &(CUgraph){0}));
    EQUAL(torch_emptyings(), 0);
}

static void refused_while_a_kernel_waits_for_the_caller(void)
{
    struct sim_work work = {.wait_flag = 1};

    fill_cache(EMPTIES);
    OK(cuLaunchKernel(sim_function(0), 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&work}, NULL));
    EQUAL(ask(), CUDA_ERROR_OUT_OF_MEMORY);
    sim_set_flag(1, 1);
    OK(cuCtxSynchronize());
    EQUAL(torch_emptyings(), 0);
}

SCENARIOS(SCENARIO(rescued_library), SCENARIO(rescued_launch), SCENARIO(refused_after_an_exception),
          SCENARIO(refused_after_a_wait_that_does_not_end),
          SCENARIO(refused_again_and_again_with_few_tries), SCENARIO(refused_when_pytorch_asks),
          SCENARIO(refused_when_it_would_not_be_enough), SCENARIO(refused_during_a_capture),
          SCENARIO(refused_while_a_kernel_waits_for_the_caller))
