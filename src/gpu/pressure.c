#include "gpu/pressure.h"

#include "gpu/failure.h"
#include "gpu/gpu.h"
#include "gpu/handlers.h"

enum { MOST_SHORT_ROUNDS = 256 };

_Atomic(uint64_t) mw_evictions;

struct mw_arena *mw_arena_on(const struct mw_context *context, int pool, int device)
{
    bool matches = device == MW_PINNED_HOST
                       ? pool > 0
                       : pool == 0 && (device == context->device || device == MW_EVERY_DEVICE);

    return matches ? context->pools[pool].arena : NULL;
}

uint64_t mw_release_cache(int device, uint64_t bytes)
{
    uint64_t released = 0;

    MW_EACH_CONTEXT (context) {
        for (int pool = 0; pool < MW_POOL_COUNT && released < bytes; pool++) {
            struct mw_arena *arena = mw_arena_on(context, pool, device);
            if (!arena)
                continue;
            mw_arena_await_evictions(arena);
            released += mw_arena_release(arena, bytes - released);
        }
    }
    return released;
}

/* How much must be released before `size` fits. */
static uint64_t shortfall(const struct mw_context *current, int device, uint64_t size)
{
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

bool mw_relieve_pressure(struct mw_retry *retry, CUresult status)
{
    MW_KEEP_ERRNO;

    if (status != CUDA_ERROR_OUT_OF_MEMORY) {
        mw_note_status(status);
        return false;
    }
    const struct mw_context *current = mw_current_context();
    int device = retry->device;
    if (device == MW_CURRENT_DEVICE)
        device = current ? current->device : MW_EVERY_DEVICE;
    uint64_t lacking = shortfall(current, device, retry->size);
    if (!lacking)
        return false;
    /* A busy thread beside us would give a reason for ever. */
    if (mw_release_cache(device, lacking) < lacking && ++retry->short_rounds > MOST_SHORT_ROUNDS)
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
    CUresult status;

    do
        status = mw_driver_call(call);
    while (mw_should_retry(&retry, status));
    return status;
}

CUresult mw_note_outcome(const struct mw_call *call, CUresult status, int device, uint64_t size)
{
    if (MW_LIKELY(status != CUDA_ERROR_OUT_OF_MEMORY))
        return status;
    const struct mw_context *current = device == MW_CURRENT_DEVICE ? mw_current_context() : NULL;
    mw_failure_note(current ? current->device : device, size, mw_entry_points[call->id].base);
    return status;
}

CUresult mw_call_with_retry(const struct mw_call *call, int device, uint64_t size)
{
    return mw_note_outcome(call, repeat(call, device, size), device, size);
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

CUresult mw_memory_info(size_t *available, size_t *total)
{
    CUresult status = MW_REAL(cuMemGetInfo_v2)(available, total);
    const struct mw_context *current = status == CUDA_SUCCESS ? mw_current_context() : NULL;

    if (!current || !available)
        return mw_note_status(status);
    MW_EACH_CONTEXT (context)
        if (context->device == current->device)
            *available += mw_arena_stats(mw_device_arena(context)).idle;
    if (total)
        *available = mw_min(*available, *total);
    return status;
}
