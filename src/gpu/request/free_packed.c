/* cuMemFree of a packed block. */
#include "arena/packed_hit.h"
#include "base/options.h"
#include "gpu/cache/pressure.h"
#include "gpu/context/order.h"
#include "gpu/context/peers.h"
#include "gpu/context/visit.h"
#include "gpu/request/device.h"

struct freeing {
    struct mw_context *owner, *current;
    CUresult status;
    bool is_deferred;
};

static MW_COLD enum mw_settlement settle_with_care(struct freeing *freeing)
{
    struct mw_context *owner = freeing->owner;
    struct mw_visit visit;

    /* Whether this thread may free at all, under capture or with no context, is for the driver to
     * say. If it may, the driver gets as far as finding fault with the pointer. */
    if (mw_bypass & MW_BYPASS_CAPTURES || !freeing->current || freeing->current->reasons.failing) {
        CUresult answer = mw_note_status(MW_REAL(cuMemFree_v2)(MW_UNALLOCATED));
        if (answer != CUDA_ERROR_INVALID_VALUE && answer != CUDA_SUCCESS) {
            freeing->status = answer;
            return MW_REFUSED;
        }
    }
    if (mw_bypass & MW_BYPASS_CAPTURES) {
        freeing->is_deferred = true;
        return MW_DEFERRED;
    }
    if (!mw_visit_begin(&visit, owner)) {
        freeing->status = CUDA_ERROR_INVALID_CONTEXT;
        return MW_REFUSED;
    }
    bool is_ordered = mw_context_may_serve(owner) && mw_order_work(owner);
    freeing->status = is_ordered ? CUDA_SUCCESS : mw_gate_wait();
    mw_visit_end(&visit);
    if (is_ordered || freeing->status != CUDA_SUCCESS)
        return is_ordered ? MW_ORDERED : MW_REFUSED;
    freeing->is_deferred = !mw_peers_are_idle(owner);
    return freeing->is_deferred ? MW_DEFERRED : MW_SETTLED;
}

MW_INLINE enum mw_settlement settle_packed(void *argument)
{
    struct freeing *freeing = argument;
    struct mw_context *owner = freeing->owner;

    if (MW_UNLIKELY(owner != freeing->current) || !mw_context_may_serve(owner) ||
        MW_UNLIKELY(owner->reasons.linked))
        return settle_with_care(freeing);
    if (mw_config.free == MW_FREE_ORDERED && mw_order_work(owner))
        return MW_ORDERED;
    freeing->status = mw_gate_wait();
    return MW_LIKELY(freeing->status == CUDA_SUCCESS) ? MW_SETTLED : MW_REFUSED;
}

/* The program may rely on its free to wait, and under capture or beside a busy peer only a real
 * free knows how. Making room for it would wait for that peer. */
static MW_COLD void free_a_stand_in(struct mw_context *owner)
{
    struct mw_retry retry = mw_retry_on(owner->device, 1);
    struct mw_visit visit;
    CUdeviceptr stand_in;
    CUresult status;

    if (mw_config.free == MW_FREE_ORDERED || !mw_visit_begin(&visit, owner))
        return;
    do
        status = MW_REAL(cuMemAlloc_v2)(&stand_in, 1);
    while (mw_bypass & MW_BYPASS_CAPTURES && mw_should_retry(&retry, status));
    if (status == CUDA_SUCCESS)
        mw_rely_on(MW_REAL(cuMemFree_v2)(stand_in));
    mw_visit_end(&visit);
}

CUresult mw_free_packed(struct mw_context *owner, struct mw_context *current, CUdeviceptr pointer)
{
    struct freeing freeing = {owner, current, CUDA_SUCCESS, false};

    if (MW_UNLIKELY(!mw_packed_free_with(owner->arenas.packed, pointer, settle_packed, &freeing)))
        return mw_note_status(MW_REAL(cuMemFree_v2)(MW_UNALLOCATED));
    if (MW_UNLIKELY(freeing.is_deferred))
        free_a_stand_in(owner);
    return freeing.status;
}
