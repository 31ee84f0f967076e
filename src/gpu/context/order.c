#include "gpu/context/order.h"

#include "base/options.h"
#include "gpu/context/visit.h"

bool mw_order_work(struct mw_context *current)
{
    struct mw_order *order = &current->order;

    if (mw_config.free != MW_FREE_ORDERED)
        return false;
    /* Outside the lock, since a look-up takes the loader's. */
    bool may_work =
        order->event || (!order->is_impossible && mw_driver_find(MW_ID_cuCtxWaitEvent) &&
                         mw_driver_find(MW_ID_cuCtxRecordEvent));
    if (!may_work) {
        order->is_impossible = true;
        return false;
    }
    CUevent event = order->event, made;
    if (!event && MW_DRIVER(cuEventCreate)(&made, CU_EVENT_DISABLE_TIMING) == CUDA_SUCCESS) {
        if (atomic_compare_exchange_strong(&order->event, &event, made))
            event = made;
        else
            MW_DRIVER(cuEventDestroy_v2)(made);
    }
    if (!event)
        return false;

    mw_lock(&order->lock);
    /* A context is linked before mw_order_finish() passes the lock, so one of the two sees. */
    bool is_ordered = !current->reasons.linked &&
                      MW_DRIVER(cuCtxRecordEvent)(current->handle, event) == CUDA_SUCCESS &&
                      MW_DRIVER(cuCtxWaitEvent)(current->handle, event) == CUDA_SUCCESS;
    mw_unlock(&order->lock);
    return is_ordered;
}

bool mw_order_finish(void *owner)
{
    struct mw_context *context = owner;
    struct mw_visit visit;

    if (!context->order.event)
        return true;
    mw_lock(&context->order.lock);
    CUevent event = context->order.event;
    mw_unlock(&context->order.lock);
    mw_visit_for_memory(&visit, context);
    CUresult status = mw_rely_on(MW_DRIVER(cuEventSynchronize)(event));
    mw_visit_end(&visit);
    return status == CUDA_SUCCESS;
}
