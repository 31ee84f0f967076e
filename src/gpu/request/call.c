#include "gpu/request/call.h"

#include "base/options.h"
#include "gpu/card/pools.h"
#include "gpu/card/room.h"
#include "gpu/request/enter.h"
#include "gpu/request/rescue.h"
#include "gpu/watch/failure.h"

CUresult mw_note_pinned_outcome(const char *call, CUresult status, uint64_t size)
{
    static MW_THREAD_LOCAL bool was_refused;

    if (MW_LIKELY(status != CUDA_ERROR_OUT_OF_MEMORY && !was_refused))
        return status;
    struct mw_card *card = mw_enter_card(MW_CURRENT_DEVICE);
    if ((was_refused = status == CUDA_ERROR_OUT_OF_MEMORY))
        mw_failure_note(card, (struct mw_refusal){call, size, MW_BY_THE_HOST, 0});
    else if (card && status == CUDA_SUCCESS)
        mw_failure_note_success(card, size, 0);
    return status;
}

CUresult mw_note_outcome(const struct mw_call *call, CUresult status, int device, uint64_t size)
{
    if (MW_UNLIKELY(device == MW_PINNED_HOST))
        return mw_note_pinned_outcome(mw_entry_points[call->id].base, status, size);
    if (MW_UNLIKELY(status == CUDA_ERROR_OUT_OF_MEMORY))
        mw_failure_note(
            mw_enter_card(device),
            (struct mw_refusal){.call = mw_entry_points[call->id].base, .request = size});
    return status;
}

static CUresult persist(const struct mw_call *call, struct mw_request *request, int device,
                        uint64_t size, bool is_pooled)
{
    struct mw_rescue rescue = mw_rescue_on(device, size);
    CUresult status;

    do {
        struct mw_retry retry = mw_retry_on(device, size);
        retry.request = request;
        do {
            /* A pool may have it idle, and then the process holds no more. */
            uint64_t idle = is_pooled && mw_config.limit.amount ? mw_pools_idle(request->card) : 0;
            status = mw_begin_allocation(request, mw_excess(size, idle)) ? mw_driver_call(call)
                                                                         : CUDA_ERROR_OUT_OF_MEMORY;
        } while (mw_should_retry(&retry, status));
    } while (mw_should_wait(&rescue, status));
    return mw_note_outcome(call, status, device, size);
}

CUresult mw_call_with_retry(const struct mw_call *call, int device, uint64_t size)
{
    return persist(call, &(struct mw_request){0}, device, size, false);
}

uint32_t mw_note_allocation(struct mw_card *card, uint64_t size, bool from_driver)
{
    uint32_t site = mw_watch_note_allocation(card, size, from_driver);

    mw_failure_note_success(card, size, site);
    return site;
}

CUresult mw_outside_alloc(const struct mw_call *call, const uint64_t *key, int device,
                          uint64_t size, enum mw_outside_kind kind)
{
    struct mw_card *card = size ? mw_enter_card(device) : NULL;
    struct mw_request request = {.card = card};
    bool is_pooled = card && kind == MW_POOLED;

    if (is_pooled)
        mw_pools_note_use(card);
    CUresult status = persist(call, &request, device, size, is_pooled);
    if (status != CUDA_SUCCESS || !card)
        return status;
    bool is_peak =
        mw_outside_add(card, *key, size, kind,
                       kind == MW_MANAGED || kind == MW_ARRAY ? mw_context_current() : NULL);
    mw_end_allocation(&request);
    /* PyTorch creates all the pieces of a segment before it maps one, and only then has it. */
    mw_thread_was_refused &= kind == MW_PHYSICAL;
    /* Below its peak, a pool answers about as fast as the cache does. */
    if (!is_pooled || is_peak || mw_config.stacks == MW_STACKS_ALL || mw_failure_is_open(card))
        mw_outside_label(card, *key, mw_note_allocation(card, size, true));
    return status;
}
