/* The cache must never be why a call runs out of memory. The pattern is:
 *
 *     struct mw_retry retry = mw_retry_on(device, size);
 *     do
 *         status = the real call;
 *     while (mw_should_retry(&retry, status));
 */
#pragma once

#include "gpu/card/card.h"

#define MW_UNKNOWN_SIZE UINT64_C(0)

/* Counts evictions and ended contexts, in the whole process. */
extern MW_HIDDEN _Atomic(uint64_t) mw_evictions;

struct mw_retry {
    int device;
    uint64_t size;
    uint64_t evictions;         /* before the last attempt */
    uint64_t hits;              /* likewise, but 0 for the first */
    unsigned short_rounds;      /* in which less could be released than was lacking */
    unsigned yields;            /* of the reserve's stock */
    struct mw_request *request; /* whose claim a failure ends, or NULL */
};

static inline struct mw_retry mw_retry_on(int device, uint64_t size)
{
    return (struct mw_retry){.device = device, .size = size, .evictions = mw_evictions};
}

/* Releases what the call lacked, and returns whether the cache may be why it failed. */
bool mw_relieve_pressure(struct mw_retry *retry, CUresult status);

static inline bool mw_should_retry(struct mw_retry *retry, CUresult status)
{
    return MW_UNLIKELY(status != CUDA_SUCCESS) && mw_relieve_pressure(retry, status);
}

/* Evicts about `bytes`, or all that is idle, and returns how much that was. */
uint64_t mw_release_cache(int device, uint64_t bytes);
