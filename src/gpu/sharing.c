/* Calls that let another process, device or context reach a block. Waiting for the owning context
 * then no longer proves that the block is unused, so its free must be the driver's. */
#include "gpu/context.h"
#include "gpu/handlers.h"
#include "gpu/pointers.h"
#include "gpu/pressure.h"

static CUresult call_exposing(struct mw_call *call, int pointer_at)
{
    call->arguments[pointer_at] = mw_pointer_expose(call->arguments[pointer_at]);
    return mw_retried(call);
}

CUresult mw_on_ipc_export(struct mw_call *call)
{
    return call_exposing(call, 1);
}

CUresult mw_on_range_export(struct mw_call *call)
{
    /* The range is in host pages, so it may start before a small block and cover its neighbours. */
    enum { MOST_SCANNED = 2 * MW_DEVICE_PAGE };
    CUdeviceptr start = call->arguments[1];
    uint64_t size = call->arguments[2];

    mw_pointer_expose(start);
    MW_EACH_CONTEXT (context) {
        uint64_t step = size > MOST_SCANNED ? MW_DEVICE_PAGE : MW_SMALL_GRAIN;
        for (uint64_t at = 0; at < mw_min(size, MW_LARGEST_BLOCK); at += step)
            mw_arena_forbid_reuse(mw_device_arena(context), start + at);
    }
    return mw_retried(call);
}

CUresult mw_on_set_attribute(struct mw_call *call)
{
    return call_exposing(call, 2);
}

static void link_context(struct mw_context *context)
{
    if (context)
        context->linked = true;
    else if (mw_first_context())
        mw_bypass |= MW_BYPASS_FOR_GOOD;
}

CUresult mw_on_enable_peer(struct mw_call *call)
{
    CUresult status = mw_retried(call);

    if (status == CUDA_SUCCESS) {
        link_context(mw_current_context());
        link_context(mw_context_for((CUcontext)call->arguments[0]));
    }
    return status;
}

/* Opening a handle can enable peer access, to any context of this process. */
CUresult mw_ipc_open(enum mw_entry_id id, CUdeviceptr *out, const CUipcMemHandle *handle,
                     unsigned flags)
{
    __typeof__(&cuIpcOpenMemHandle) open_really = mw_driver_entry(id);
    struct mw_retry retry = mw_retry_on(MW_CURRENT_DEVICE, MW_UNKNOWN_SIZE);
    CUresult status;

    do
        status = open_really(out, *handle, flags);
    while (mw_should_retry(&retry, status));
    if (status == CUDA_SUCCESS) {
        MW_EACH_CONTEXT (context)
            if (context->handle)
                link_context(context);
    }
    return status;
}

/* A copy needs no peer access to read or write another context's block. */
static void link_owner(struct mw_context *current, CUdeviceptr pointer)
{
    int attributes[] = {CU_POINTER_ATTRIBUTE_CONTEXT, CU_POINTER_ATTRIBUTE_MEMORY_TYPE};
    CUcontext owner = NULL;
    unsigned type = 0;

    if (MW_REAL(cuPointerGetAttributes)(2, attributes, (void *[]){&owner, &type}, pointer) ==
            CUDA_SUCCESS &&
        type == CU_MEMORYTYPE_DEVICE && owner && owner != current->handle) {
        link_context(current);
        link_context(mw_context_for(owner));
    }
}

static CUresult copy_between(struct mw_call *call, CUdeviceptr one, CUdeviceptr other)
{
    const struct mw_context *first = mw_first_context();
    struct mw_context *current = first && first->next ? mw_current_context() : NULL;

    if (current) {
        link_owner(current, one);
        link_owner(current, other);
    }
    return mw_note_status(mw_driver_call(call));
}

CUresult mw_on_copy(struct mw_call *call)
{
    return copy_between(call, call->arguments[0], call->arguments[1]);
}

CUresult mw_on_peer_copy(struct mw_call *call)
{
    return copy_between(call, call->arguments[0], call->arguments[2]);
}

static CUresult copy_described(struct mw_call *call, size_t source_at, size_t destination_at)
{
    const CUdeviceptr *words = (const CUdeviceptr *)call->arguments[0];

    if (!words)
        return mw_driver_call(call);
    return copy_between(call, words[source_at / sizeof *words],
                        words[destination_at / sizeof *words]);
}

CUresult mw_on_copy_2d(struct mw_call *call)
{
    return copy_described(call, MW_COPY_2D_SOURCE, MW_COPY_2D_DESTINATION);
}

CUresult mw_on_copy_3d(struct mw_call *call)
{
    return copy_described(call, MW_COPY_3D_SOURCE, MW_COPY_3D_DESTINATION);
}
