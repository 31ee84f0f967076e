/* While any capture is open, every allocation and free is the driver's: only it knows which thread
 * must be refused. The driver has no query for open captures, so they are counted here. */
#include "gpu/context/gate.h"
#include "gpu/hooks/handlers.h"
#include "gpu/request/enter.h"

static struct mw_context *context_of(CUstream stream)
{
    CUcontext handle;

    if (MW_DRIVER(cuStreamGetCtx)(stream, &handle) != CUDA_SUCCESS)
        return NULL;
    return mw_enter_context(handle);
}

CUresult mw_on_begin_capture(struct mw_call *call)
{
    CUstream stream = mw_stream_meant(call, call->arguments[0]);

    if (!mw_gpu_is_tracked())
        return mw_driver_call(call);
    return mw_note_status(mw_gate_begin_capture(context_of(stream), call));
}

CUresult mw_on_end_capture(struct mw_call *call)
{
    CUstream stream = mw_stream_meant(call, call->arguments[0]);
    CUresult status = mw_note_status(mw_driver_call(call));
    int capturing;

    /* An invalidated or unjoined capture ends too. One on the wrong thread or stream does not. */
    if (!mw_gpu_is_tracked() ||
        (status != CUDA_SUCCESS && status != CUDA_ERROR_STREAM_CAPTURE_INVALIDATED &&
         status != CUDA_ERROR_STREAM_CAPTURE_UNJOINED))
        return status;
    if (status != CUDA_SUCCESS &&
        (MW_DRIVER(cuStreamIsCapturing)(stream, &capturing) != CUDA_SUCCESS ||
         capturing != CU_STREAM_CAPTURE_STATUS_NONE))
        return status;
    mw_gate_end_capture(context_of(stream));
    return status;
}

/* Waiting on a captured event draws the stream, and so its context, into the capture. */
CUresult mw_on_wait_event(struct mw_call *call)
{
    CUstream stream = mw_stream_meant(call, call->arguments[0]);
    struct mw_context *context =
        mw_bypass & MW_BYPASS_CAPTURES && mw_gpu_is_tracked() ? mw_enter_current() : NULL;
    int capturing;

    if (!context || context->reasons.captured)
        return mw_on_submit(call);
    mw_gate_drain(context);
    CUresult status = mw_on_submit(call);
    if (status == CUDA_SUCCESS &&
        MW_DRIVER(cuStreamIsCapturing)(stream, &capturing) == CUDA_SUCCESS &&
        capturing != CU_STREAM_CAPTURE_STATUS_NONE)
        mw_gate_note_captured(context);
    return status;
}
