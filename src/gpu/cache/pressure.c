#include "gpu/cache/pressure.h"

#include "base/options.h"
#include "gpu/card/limit.h"
#include "gpu/card/outside.h"
#include "gpu/card/reserve.h"
#include "gpu/card/room.h"
#include "gpu/hooks/gpu.h"
#include "gpu/hooks/handlers.h"
#include "gpu/request/rescue.h"
#include "gpu/watch/failure.h"

enum { MOST_SHORT_ROUNDS = 256, MOST_YIELDS = 5 };

/* For a call that does not say what it needs. Each further try gets four times as much. */
#define FIRST_GUESS (16 * MW_MIB)

_Atomic(uint64_t) mw_evictions;

struct mw_arena *mw_arena_on(const struct mw_context *context, int pool, int device)
{
    bool matches = device == MW_PINNED_HOST
                       ? pool > 0
                       : pool == 0 && (device == context->device || device == MW_EVERY_DEVICE);

    return matches ? context->slots[pool].arena : NULL;
}

uint64_t mw_release_cache(int device, uint64_t bytes)
{
    uint64_t released = 0;

    MW_EACH_CONTEXT (context) {
        for (int pool = 0; pool < MW_ARENA_SLOTS && released < bytes; pool++) {
            struct mw_arena *arena = mw_arena_on(context, pool, device);
            if (!arena)
                continue;
            mw_arena_await_evictions(arena);
            released += mw_arena_release(arena, bytes - released);
            if (pool == 0 && context->packed && released < bytes)
                released += mw_packed_release(context->packed, bytes - released);
        }
    }
    return released;
}

int mw_device_meant(int device)
{
    const struct mw_context *current = device == MW_CURRENT_DEVICE ? mw_current_context() : NULL;

    if (device != MW_CURRENT_DEVICE)
        return device;
    return current ? current->device : MW_EVERY_DEVICE;
}

/* How much must be released before `size` fits on the card. */
static uint64_t shortfall(int device, uint64_t size)
{
    const struct mw_context *current = mw_current_context();
    size_t available, total;

    if (size == MW_UNKNOWN_SIZE)
        return UINT64_MAX;
    if (!current || current->device != device || !mw_context_memory(current, &available, &total))
        return size;
    /* Nothing can help a request for more than the card, so the cache is kept. */
    if (size > total)
        return 0;
    return mw_max(mw_excess(size, available), 1);
}

/* The stock goes before the cache, since it was kept for this. A neighbour may take what is given
 * up, so a few tries must do. */
static bool yield_stock(struct mw_retry *retry, struct mw_card *card, uint64_t lacking)
{
    uint64_t stock = card ? mw_reserve_stock(card) : 0;

    if (!stock || retry->yields == MOST_YIELDS)
        return false;
    if (retry->size == MW_UNKNOWN_SIZE)
        lacking = FIRST_GUESS << 2 * retry->yields;
    else if (lacking > stock + mw_card_usage(card).cached)
        return false;
    retry->yields++;
    return mw_reserve_yield(card, lacking);
}

bool mw_relieve_pressure(struct mw_retry *retry, CUresult status)
{
    MW_KEEP_ERRNO;

    mw_limit_end_claim();
    if (status != CUDA_ERROR_OUT_OF_MEMORY) {
        mw_note_status(status);
        return false;
    }
    int device = mw_device_meant(retry->device);
    struct mw_card *card = mw_card_of(device);
    uint64_t lacking = shortfall(device, retry->size);
    if (!lacking || (card && retry->size > mw_limit_of(card)))
        return false;
    uint64_t over_limit = card ? mw_excess(retry->size, mw_limit_room(card)) : 0;
    if (!over_limit && yield_stock(retry, card, lacking))
        return true;

    lacking = mw_max(lacking, over_limit);
    mw_thread_is_making_room = true;
    uint64_t released = mw_release_cache(device, lacking);
    mw_thread_is_making_room = false;
    /* A busy thread beside us would give a reason for ever. */
    if (released < lacking && ++retry->short_rounds > MOST_SHORT_ROUNDS)
        return false;

    /* Another thread's eviction is as good a reason to try again as our own. So is its hit: that
     * block was idle at our attempt, and the thread may have freed another since. */
    struct mw_retry before = *retry;
    retry->evictions = mw_evictions;
    retry->hits = mw_gpu_stats(device).hits;
    return retry->evictions != before.evictions || retry->hits != before.hits;
}

static CUresult repeat(const struct mw_call *call, int device, uint64_t size)
{
    struct mw_retry retry = mw_retry_on(device, size);
    struct mw_card *card = size ? mw_card_of(mw_device_meant(device)) : NULL;
    CUresult status;

    do
        status = mw_begin_allocation(card, mw_growth_by(call, card, size))
                     ? mw_driver_call(call)
                     : CUDA_ERROR_OUT_OF_MEMORY;
    while (mw_should_retry(&retry, status));
    return status;
}

CUresult mw_note_outcome(const struct mw_call *call, CUresult status, int device, uint64_t size)
{
    if (MW_UNLIKELY(status == CUDA_ERROR_OUT_OF_MEMORY))
        mw_failure_note(mw_device_meant(device), size, mw_entry_points[call->id].base);
    return status;
}

CUresult mw_call_with_retry(const struct mw_call *call, int device, uint64_t size)
{
    struct mw_rescue rescue = mw_rescue_on(device, size);
    CUresult status;

    do
        status = repeat(call, device, size);
    while (mw_should_wait(&rescue, status));
    return mw_note_outcome(call, status, device, size);
}

CUresult mw_retried(struct mw_call *call)
{
    return mw_call_with_retry(call, MW_CURRENT_DEVICE, MW_UNKNOWN_SIZE);
}

/* What it may lack is address space. */
CUresult mw_on_address_reserve(struct mw_call *call)
{
    return repeat(call, MW_CURRENT_DEVICE, MW_UNKNOWN_SIZE);
}

CUresult mw_on_host_register(struct mw_call *call)
{
    return mw_call_with_retry(call, MW_PINNED_HOST, call->arguments[1]);
}
