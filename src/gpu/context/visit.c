#include "gpu/context/visit.h"

void mw_context_pop(void)
{
    mw_rely_on(MW_DRIVER(cuCtxPopCurrent_v2)(&(CUcontext){0}));
}

bool mw_visit_begin(struct mw_visit *visit, const struct mw_context *context)
{
    CUcontext current = NULL, wanted = context->handle;

    visit->capture_mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    if (!wanted || MW_DRIVER(cuCtxGetCurrent)(&current) != CUDA_SUCCESS)
        return false;
    visit->pushed = current != wanted;
    if (visit->pushed && MW_DRIVER(cuCtxPushCurrent_v2)(wanted) != CUDA_SUCCESS)
        return false;
    if (MW_DRIVER(cuThreadExchangeStreamCaptureMode)(&visit->capture_mode) == CUDA_SUCCESS)
        return true;
    if (visit->pushed)
        mw_context_pop();
    return false;
}

struct mw_context *mw_visit_device(struct mw_visit *visit, int device)
{
    struct mw_context *current = mw_context_current();

    if (current && current->device == device && mw_visit_begin(visit, current))
        return current;
    MW_EACH_CONTEXT (context)
        if (context->device == device && mw_visit_begin(visit, context))
            return context;
    return NULL;
}

void mw_visit_for_memory(struct mw_visit *visit, const struct mw_context *context)
{
    if (!context->gate.closing && mw_visit_begin(visit, context))
        return;
    *visit = (struct mw_visit){.capture_mode = CU_STREAM_CAPTURE_MODE_RELAXED};
    mw_rely_on(MW_DRIVER(cuThreadExchangeStreamCaptureMode)(&visit->capture_mode));
}

void mw_visit_end(struct mw_visit *visit)
{
    mw_rely_on(MW_DRIVER(cuThreadExchangeStreamCaptureMode)(&visit->capture_mode));
    if (visit->pushed)
        mw_context_pop();
}

bool mw_context_memory(const struct mw_context *context, size_t *available, size_t *total)
{
    struct mw_visit visit;

    if (!mw_visit_begin(&visit, context))
        return false;
    CUresult status = MW_REAL(cuMemGetInfo_v2)(available, total);
    mw_visit_end(&visit);
    return status == CUDA_SUCCESS;
}
