/* Each scenario leaves all free memory in the cache, and then makes a call that needs some. */
#include "gpu.h"

static size_t free_memory(void)
{
    size_t available, total;

    OK(cuMemGetInfo(&available, &total));
    return available;
}

static void leave_only_the_cache(void)
{
    CUdeviceptr pointers[20];

    use_device(0);
    for (int i = 0; i < 20; i++)
        pointers[i] = allocate(10 * MiB);
    sim_neighbour_take(0, SIZE_MAX);
    for (int i = 0; i < 20; i++)
        OK(cuMemFree(pointers[i]));
}

static void what_is_reported_free_can_be_had(void)
{
    leave_only_the_cache();
    EQUAL(free_memory(), 200 * MiB);
    allocate(free_memory());
    EQUAL(free_memory(), 0);
}

static void pitched(void)
{
    leave_only_the_cache();
    OK(cuMemAllocPitch(&(CUdeviceptr){0}, &(size_t){0}, MiB, 150, 4));
}

static void managed(void)
{
    leave_only_the_cache();
    OK(cuMemAllocManaged(&(CUdeviceptr){0}, 150 * MiB, CU_MEM_ATTACH_GLOBAL));
}

static void stream_ordered(void)
{
    leave_only_the_cache();
    OK(cuMemAllocAsync(&(CUdeviceptr){0}, 150 * MiB, NULL));
}

static void physical(void)
{
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};

    leave_only_the_cache();
    OK(cuMemCreate(&(CUmemGenericAllocationHandle){0}, 150 * MiB, &properties, 0));
}

static void array(void)
{
    CUDA_ARRAY_DESCRIPTOR shape = {8192, 4096, CU_AD_FORMAT_FLOAT, 1};

    leave_only_the_cache();
    OK(cuArrayCreate(&(CUarray){0}, &shape));
}

static void second_context(void)
{
    leave_only_the_cache();
    OK(cuCtxCreate(&(CUcontext){0}, NULL, 0, 0));
    allocate(free_memory());
}

static void module(void)
{
    leave_only_the_cache();
    OK(cuModuleLoadData(&(CUmodule){0}, "image"));
}

static void first_launch(void)
{
    leave_only_the_cache();
    OK(cuLaunchKernel(sim_function(150 * MiB), 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
    EQUAL(sim_pending(), 1);
}

static void graph(void)
{
    CUgraph empty;

    leave_only_the_cache();
    OK(cuGraphCreate(&empty, 0));
    OK(cuGraphInstantiate(&(CUgraphExec){0}, empty, 0));
}

static void allocation_in_a_relaxed_capture(void)
{
    CUstream stream;

    leave_only_the_cache();
    OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    allocate(150 * MiB);
    OK(cuStreamEndCapture(stream, &(CUgraph){0}));
}

SCENARIOS(SCENARIO(what_is_reported_free_can_be_had), SCENARIO(pitched), SCENARIO(managed),
          SCENARIO(stream_ordered), SCENARIO(physical), SCENARIO(array), SCENARIO(second_context),
          SCENARIO(module), SCENARIO(first_launch), SCENARIO(graph),
          SCENARIO(allocation_in_a_relaxed_capture))
