/* Waiting for a context, its flags and limits, and green contexts. */
#include "driver.h"

enum { THREADS_PER_SM = 2048, BASE_STACK = 1024 };

static CUresult synchronize(CUcontext context)
{
    TRY(context_resolve(&context));
    TRY(capture_refuse_context(context));
    int device = context->device;
    struct marker pending = {0};
    mark_context(&pending, context);
    work_wait(&pending);
    pools_trim();
    return devices[device].sticky;
}

/* What a limit takes beyond its default, which is part of the context's own cost. */
static uint64_t limit_cost(CUlimit limit, size_t value)
{
    if (value > MAX_REQUEST)
        return value;
    if (limit == CU_LIMIT_STACK_SIZE && value > BASE_STACK)
        return (value - BASE_STACK) * SM_COUNT * THREADS_PER_SM;
    if (limit == CU_LIMIT_PRINTF_FIFO_SIZE && value > MIB)
        return value - MIB;
    return limit == CU_LIMIT_MALLOC_HEAP_SIZE && value > 8 * MIB ? value - 8 * MIB : 0;
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE(limit < CU_LIMIT_MAX);
    CUcontext context = context_top()->owner;
    TRY(context_charge(context, &context->limits[limit], limit_cost(limit, value)));
    context->limits[limit] = value;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetLimit(size_t *value, CUlimit limit)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE(limit < CU_LIMIT_MAX);
    return ANSWER(value, context_top()->owner->limits[limit]);
}

CUresult cuCtxSetFlags(unsigned flags)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE(!(flags & ~CU_CTX_FLAGS_MASK));
    context_top()->flags = flags;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetApiVersion(CUcontext context, unsigned *version)
{
    ENTER(NEEDS_INIT);
    TRY(context_resolve(&context));
    return ANSWER(version, 3020);
}

CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest)
{
    ENTER(NEEDS_CONTEXT);
    if (least)
        *least = 0;
    if (greatest)
        *greatest = -5;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetDevResource(CUdevice device, CUdevResource *resource, CUdevResourceType type)
{
    ENTER(NEEDS_INIT);
    TRY(device_check(device));
    REQUIRE(resource && type == CU_DEV_RESOURCE_TYPE_SM);
    memset(resource, 0, sizeof *resource);
    resource->type = type;
    resource->sm.smCount = SM_COUNT;
    return CUDA_SUCCESS;
}

/* Multiprocessors are not modelled, so all descriptions are the same one. */
CUresult cuDevResourceGenerateDesc(CUdevResourceDesc *out, CUdevResource *resources, unsigned count)
{
    static char description;
    ENTER(NEEDS_INIT);
    REQUIRE(resources && count);
    return ANSWER(out, (CUdevResourceDesc)&description);
}

CUresult cuGreenCtxCreate(CUgreenCtx *out, CUdevResourceDesc description, CUdevice device,
                          unsigned flags)
{
    ENTER(NEEDS_INIT);
    REQUIRE(out && description && flags == CU_GREEN_CTX_DEFAULT_STREAM);
    CUcontext primary;
    CUcontext green;
    TRY(primary_retain(&primary, device));
    CUresult result = context_create(&green, device, 0, primary);
    if (result)
        primary_release(device);
    else
        *out = (CUgreenCtx)green;
    return result;
}

CUresult cuGreenCtxDestroy(CUgreenCtx handle)
{
    ENTER(NEEDS_INIT);
    CUcontext green = (CUcontext)handle;
    TRY(context_check(green));
    int device = green->device;
    context_end(green);
    return primary_release(device);
}

CUresult cuCtxFromGreenCtx(CUcontext *out, CUgreenCtx handle)
{
    ENTER(NEEDS_INIT);
    TRY(context_check((CUcontext)handle));
    return ANSWER(out, (CUcontext)handle);
}

CUresult cuGreenCtxStreamCreate(CUstream *out, CUgreenCtx handle, unsigned flags, int priority)
{
    ENTER(NEEDS_INIT);
    TRY(context_check((CUcontext)handle));
    REQUIRE(flags == CU_STREAM_NON_BLOCKING);
    return ANSWER(out, stream_create((CUcontext)handle, flags, priority));
}

// clang-format off
CALL(cuCtxSynchronize, NEEDS_INIT, (void), synchronize(NULL))
CALL(cuCtxSynchronize_v2, NEEDS_INIT, (CUcontext context), synchronize(context))
CALL(cuCtxGetFlags, NEEDS_CONTEXT, (unsigned *flags), ANSWER(flags, context_top()->flags))
// clang-format on
