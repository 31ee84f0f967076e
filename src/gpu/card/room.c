#include "gpu/card/room.h"

#include "base/options.h"
#include "gpu/card/limit.h"
#include "gpu/card/reserve.h"
#include "gpu/hooks/gpu.h"

bool mw_begin_allocation(struct mw_card *card, uint64_t size)
{
    if (MW_LIKELY(!mw_config.reserve.amount && !mw_config.limit.amount) || !card || !size)
        return true;
    mw_reserve_begin(card);
    if (!mw_limit_claim(card, size)) {
        /* The driver has a sticky error to report, and the process is at its end. */
        const struct mw_context *current = mw_current_context();
        return current && current->failing;
    }
    /* Taking the new memory first leaves no gap, but must not pass the limit even for a moment. */
    if (mw_config.limit.amount)
        mw_reserve_yield(card, mw_excess(mw_reserve_stock(card) + size, mw_limit_room(card)));
    return true;
}

CUresult mw_refusal(void)
{
    CUresult objection = MW_REAL(cuMemFree_v2)(MW_UNALLOCATED);

    return objection == CUDA_SUCCESS || objection == CUDA_ERROR_INVALID_VALUE
               ? CUDA_ERROR_OUT_OF_MEMORY
               : objection;
}

void mw_end_allocation(struct mw_card *card)
{
    mw_limit_end_claim();
    if (MW_UNLIKELY(mw_config.reserve.amount))
        mw_reserve_balance(card);
}

CUresult mw_memory_info(size_t *available, size_t *total)
{
    CUresult status = MW_REAL(cuMemGetInfo_v2)(available, total);
    const struct mw_context *current = status == CUDA_SUCCESS ? mw_current_context() : NULL;

    if (!current)
        return mw_note_status(status);
    struct mw_card *card = current->card;
    uint64_t ceiling = card && mw_config.limit.amount ? mw_limit_of(card) : current->capacity;
    if (total)
        *total = mw_config.limit.amount ? mw_min(*total, ceiling) : *total;
    if (!available)
        return status;
    MW_EACH_CONTEXT (context)
        if (context->device == current->device && context->packed)
            mw_packed_collect(context->packed);
    if (card)
        *available = mw_min(*available + mw_reserve_stock(card), mw_limit_room(card));
    *available = mw_min(*available + mw_gpu_stats(current->device).idle, total ? *total : ceiling);
    return status;
}
