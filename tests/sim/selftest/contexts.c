#include "rig.h"

TestSuite(contexts, .timeout = 30);

Test(contexts, each_way_to_end_one_returns_its_memory)
{
    setenv("SIMGPU_CONTEXT_COST", "10M", 1);
    start();
    allocate(1);
    cr_assert_eq(sim_used(0), 12 * MIB);
    OK(cuDevicePrimaryCtxReset(0));
    cr_assert_eq(sim_used(0), 0);
    FAILS(cuCtxSynchronize(), CONTEXT_IS_DESTROYED);

    use_device(0);
    allocate(1);
    OK(cuDevicePrimaryCtxRelease(0));
    cr_assert_eq(sim_used(0), 12 * MIB);
    OK(cuDevicePrimaryCtxRelease(0));
    cr_assert_eq(sim_used(0), 0);

    CUcontext context;
    OK(cuCtxCreate(&context, NULL, 0, 0));
    fill(NULL, allocate(16), 1);
    OK(cuCtxDestroy(context));
    cr_assert(sim_used(0) == 0 && sim_pending() == 0 && sim_violations() == 0);
}

static void *replace_context(void *context)
{
    CUcontext next;
    OK(cuCtxDestroy(context));
    OK(cuCtxCreate(&next, NULL, 0, 0));
    cr_assert_eq(next, context);
    return NULL;
}

Test(contexts, one_destroyed_by_another_thread_stays_destroyed_though_its_handle_is_reused)
{
    start();
    CUcontext context;
    CUdeviceptr block;
    OK(cuCtxCreate(&context, NULL, 0, 0));
    on_another_thread(replace_context, context);
    FAILS(cuMemAlloc(&block, 1), CONTEXT_IS_DESTROYED);
}

Test(contexts, a_reset_changes_the_handle_and_the_id_by_the_switches)
{
    CUcontext first = start();
    unsigned long long before;
    unsigned long long after;
    OK(cuCtxGetId(NULL, &before));
    OK(cuDevicePrimaryCtxReset(0));
    cr_assert_eq(use_device(0), first);
    OK(cuCtxGetId(NULL, &after));
    cr_assert_neq(before, after);

    sim_set_switch("REUSE_CONTEXTS", 0);
    sim_set_switch("RESET_KEEPS_ID", 1);
    OK(cuDevicePrimaryCtxReset(0));
    cr_assert_neq(use_device(0), first);
    OK(cuCtxGetId(NULL, &before));
    cr_assert_eq(before, after);
}

Test(contexts, a_sticky_error_outlasts_a_reset)
{
    CUcontext context = start();
    CUdeviceptr block = allocate(1);
    sim_raise_sticky(NULL, CUDA_ERROR_ILLEGAL_ADDRESS);
    FAILS(cuMemFree(block), ILLEGAL_ADDRESS);
    FAILS(cuMemAlloc(&block, 1), ILLEGAL_ADDRESS);
    OK(cuDevicePrimaryCtxReset(0));
    FAILS(cuDevicePrimaryCtxRetain(&context, 0), ILLEGAL_ADDRESS);
}

Test(contexts, a_primary_context_waits_for_its_green_ones)
{
    start();
    CUdevResource resource;
    CUdevResourceDesc description;
    CUgreenCtx green;
    CUstream stream;
    OK(cuDeviceGetDevResource(0, &resource, CU_DEV_RESOURCE_TYPE_SM));
    OK(cuDevResourceGenerateDesc(&description, &resource, 1));
    OK(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    OK(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
    CUdeviceptr block = allocate(16);
    fill(stream, block, 4);
    OK(cuCtxSynchronize());
    cr_assert_eq(peek(block), 4);
    OK(cuGreenCtxDestroy(green));
}
