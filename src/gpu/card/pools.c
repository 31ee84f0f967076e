/* The driver's stream-ordered pools: whose they are, and how much lies idle in them. */
#include "base/options.h"
#include "gpu/cache/pressure.h"
#include "gpu/card/outside.h"
#include "gpu/hooks/handlers.h"

enum { ON_THE_HOST = -1 };

/* The pools that the program has made. Any other is taken for the current device's. */
static struct {
    _Atomic(void *) handle;
    atomic_int device;
} pools[64];

static atomic_bool is_used[MW_MOST_DEVICES];

static int pool_at(const void *handle)
{
    for (int i = 0; i < (int)MW_COUNT(pools); i++)
        if (pools[i].handle == handle)
            return i;
    return -1;
}

static bool names_pool(const struct mw_call *call)
{
    return call->id == MW_ID_cuMemAllocFromPoolAsync ||
           call->id == MW_ID_cuMemAllocFromPoolAsync_ptsz;
}

CUresult mw_on_pool_alloc(struct mw_call *call)
{
    const struct mw_context *context = mw_current_context();
    int at = names_pool(call) && call->arguments[2] ? pool_at((void *)call->arguments[2]) : -1;

    if (at >= 0 && pools[at].device == ON_THE_HOST)
        return mw_call_with_retry(call, MW_PINNED_HOST, call->arguments[1]);
    /* Under capture it is a graph's, which takes no memory until it runs. */
    if (!context || context->open_captures)
        return mw_call_with_retry(call, MW_CURRENT_DEVICE, MW_UNKNOWN_SIZE);
    int device = at >= 0 ? pools[at].device : context->device;
    if (device < MW_MOST_DEVICES && !is_used[device])
        is_used[device] = true;
    return mw_outside_alloc(call, device, call->arguments[1], MW_POOLED);
}

CUresult mw_on_pool_create(struct mw_call *call)
{
    CUresult status = mw_retried(call);
    const CUmemPoolProps *properties = (const CUmemPoolProps *)call->arguments[1];

    for (size_t i = 0; status == CUDA_SUCCESS && i < MW_COUNT(pools); i++) {
        if (!atomic_compare_exchange_strong(&pools[i].handle, &(void *){NULL},
                                            *(void **)call->arguments[0]))
            continue;
        pools[i].device = properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE
                              ? properties->location.id
                              : ON_THE_HOST;
        break;
    }
    return status;
}

/* Raised while a query may be using a handle that it has read from `pools`. */
static atomic_uint queries;

CUresult mw_on_pool_destroy(struct mw_call *call)
{
    int at = pool_at((void *)call->arguments[0]);

    if (at >= 0)
        pools[at].handle = NULL;
    for (unsigned round = 0; queries && mw_gpu_is_tracked();)
        mw_back_off(&round);
    return mw_driver_call(call);
}

static uint64_t idle_in(void *pool)
{
    uint64_t reserved, used;

    if (!pool ||
        MW_DRIVER(cuMemPoolGetAttribute)(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &reserved) ||
        MW_DRIVER(cuMemPoolGetAttribute)(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &used))
        return 0;
    return mw_excess(reserved, used);
}

uint64_t mw_outside_pools_idle(const struct mw_card *card)
{
    struct mw_visit visit;
    void *pool = NULL;

    if (!is_used[card->device] || !mw_visit_device(&visit, card->device))
        return 0;
    MW_DRIVER(cuDeviceGetDefaultMemPool)(&pool, card->device);
    uint64_t idle = idle_in(pool);
    queries++;
    for (size_t i = 0; i < MW_COUNT(pools); i++)
        if (pools[i].device == card->device)
            idle += idle_in(pools[i].handle);
    queries--;
    mw_visit_end(&visit);
    return idle;
}

uint64_t mw_growth_by(const struct mw_call *call, const struct mw_card *card, uint64_t size)
{
    bool is_pooled = names_pool(call) || call->id == MW_ID_cuMemAllocAsync ||
                     call->id == MW_ID_cuMemAllocAsync_ptsz;

    return is_pooled && card && mw_config.limit.amount
               ? mw_excess(size, mw_outside_pools_idle(card))
               : size;
}
