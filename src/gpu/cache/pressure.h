/* The cache must never be why a call runs out of memory. The pattern is:
 *
 *     struct mw_retry retry = mw_retry_on(device, size);
 *     do
 *         status = the real call;
 *     while (mw_should_retry(&retry, status));
 */
#pragma once

#include "base/devices.h"
#include "gpu/driver/driver.h"

#define MW_UNKNOWN_SIZE UINT64_C(0)

/* Counts evictions and ended contexts, in the whole process. */
extern MW_HIDDEN _Atomic(uint64_t) mw_evictions;

struct mw_retry {
    int device;
    uint64_t size;
    uint64_t evictions;    /* before the last attempt */
    uint64_t hits;         /* likewise, but 0 for the first */
    unsigned short_rounds; /* in which less could be released than was lacking */
    unsigned yields;       /* of the reserve's stock */
};

static inline struct mw_retry mw_retry_on(int device, uint64_t size)
{
    return (struct mw_retry){device, size, mw_evictions, 0, 0, 0};
}

/* Releases what the call lacked, and returns whether the cache may be why it failed. */
bool mw_relieve_pressure(struct mw_retry *retry, CUresult status);

static inline bool mw_should_retry(struct mw_retry *retry, CUresult status)
{
    return MW_UNLIKELY(status != CUDA_SUCCESS) && mw_relieve_pressure(retry, status);
}

/* Passes on the last `status` of a call. If that is out of memory, a verdict may follow. */
CUresult mw_note_outcome(const struct mw_call *call, CUresult status, int device, uint64_t size);

/* Resolves MW_CURRENT_DEVICE. With no context current, that is MW_EVERY_DEVICE. */
int mw_device_meant(int device);

/* Makes an intercepted call in that pattern, waits if --oom-wait says so, and notes the outcome.
 * With a size and a device, it begins an allocation. */
CUresult mw_call_with_retry(const struct mw_call *call, int device, uint64_t size);

struct mw_context;

/* The context's arena number `pool`, if it exists and holds memory of that device. */
struct mw_arena *mw_arena_on(const struct mw_context *context, int pool, int device);

/* Evicts about `bytes`, or all that is idle, and returns how much that was. */
uint64_t mw_release_cache(int device, uint64_t bytes);
