/* While any capture is open, every allocation and free is the driver's: only it knows which thread
 * must be refused. The driver has no query for open captures, so they are counted here. */
#include "gpu/context/context.h"
#include "gpu/hooks/handlers.h"

static struct mw_context *context_of(CUstream stream)
{
    CUcontext handle;

    if (MW_INSIST(MW_DRIVER(cuStreamGetCtx)(stream, &handle)) != CUDA_SUCCESS)
        return NULL;
    return mw_context_for(handle);
}

CUresult mw_on_begin_capture(struct mw_call *call)
{
    if (!mw_gpu_is_tracked())
        return mw_driver_call(call);

    struct mw_context *context = context_of(mw_stream_of(call, 0));
    mw_bypass++;
    MW_EACH_CONTEXT (other)
        if (other == context || !context)
            mw_gate_drain(other);

    CUresult status = mw_driver_call(call);
    if (status != CUDA_SUCCESS) {
        mw_bypass--;
    } else if (context) {
        context->captured = true;
        context->open_captures++;
    }
    /* With its context unknown, the capture stays counted for good, which ends reuse. */
    return mw_note_status(status);
}

CUresult mw_on_end_capture(struct mw_call *call)
{
    CUresult status = mw_note_status(mw_driver_call(call));
    CUstream stream = mw_stream_of(call, 0);
    int capturing;

    /* An invalidated or unjoined capture ends too. One on the wrong thread or stream does not. */
    if (!mw_gpu_is_tracked() ||
        (status != CUDA_SUCCESS && status != CUDA_ERROR_STREAM_CAPTURE_INVALIDATED &&
         status != CUDA_ERROR_STREAM_CAPTURE_UNJOINED))
        return status;
    if (status != CUDA_SUCCESS &&
        (MW_INSIST(MW_DRIVER(cuStreamIsCapturing)(stream, &capturing)) != CUDA_SUCCESS ||
         capturing != CU_STREAM_CAPTURE_STATUS_NONE))
        return status;

    struct mw_context *context = context_of(stream);
    unsigned open = context ? context->open_captures : 0;
    while (open && !atomic_compare_exchange_weak(&context->open_captures, &open, open - 1))
        continue;
    if (open)
        mw_bypass--;
    return status;
}

/* Waiting on a captured event draws the stream, and so its context, into the capture. */
CUresult mw_on_wait_event(struct mw_call *call)
{
    struct mw_context *context =
        mw_bypass & MW_BYPASS_CAPTURES && mw_gpu_is_tracked() ? mw_current_context() : NULL;
    int capturing;

    if (!context || context->captured)
        return mw_on_submit(call);
    mw_gate_drain(context);
    CUresult status = mw_on_submit(call);
    if (status == CUDA_SUCCESS &&
        MW_DRIVER(cuStreamIsCapturing)(mw_stream_of(call, 0), &capturing) == CUDA_SUCCESS &&
        capturing != CU_STREAM_CAPTURE_STATUS_NONE)
        context->captured = true;
    return status;
}
