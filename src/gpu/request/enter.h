/* Where a context and its card first become known. The layers below only look them up. These
 * return NULL if there is no such thing, or none that can be tracked. */
#pragma once

#include "gpu/card/card.h"

/* Also takes MW_CURRENT_DEVICE. The first call for a device makes driver calls. */
struct mw_card *mw_enter_card(int device);

struct mw_context *mw_enter_context(CUcontext handle);
struct mw_context *mw_enter_context_on(CUcontext handle, int device);

MW_INLINE struct mw_context *mw_enter_current(void)
{
    CUcontext answer;

    if (MW_UNLIKELY(!mw_gpu_is_tracked() || MW_DRIVER(cuCtxGetCurrent)(&answer) != CUDA_SUCCESS))
        return NULL;
    CUcontext handle = answer; /* a copy that can stay in a register */
    struct mw_context *context = atomic_load_explicit(&mw_contexts, memory_order_acquire);
    for (; MW_LIKELY(context) && MW_LIKELY(handle); context = context->next)
        if (MW_LIKELY(atomic_load_explicit(&context->handle, memory_order_acquire) == handle))
            return context;
    return mw_enter_context(handle);
}
