#include "gpu/outside.h"

#include "base/options.h"
#include "gpu/failure.h"
#include "gpu/handlers.h"
#include "gpu/pressure.h"

struct counted {
    struct mw_entry entry;
    uint64_t size;
    const struct mw_context *managed_by;
    uint32_t site;
};

/* Their locks rank with an arena's. */
static struct ledger {
    _Alignas(64) struct mw_lock lock;
    struct mw_table blocks;
    uint64_t peak;
} ledgers[MW_MOST_DEVICES];

enum { ON_THE_HOST = -1 };

/* The pools that the program has made. Any other is taken for the current device's. */
static struct {
    _Atomic(void *) handle;
    atomic_int device;
} pools[64];

/* Returns whether that made more memory count than ever before. */
static bool enter(struct mw_account *account, const struct counted *block)
{
    struct ledger *ledger = &ledgers[account->device];

    mw_lock(&ledger->lock);
    ledger->blocks.record_size = sizeof *block;
    struct counted *entered = mw_table_find(&ledger->blocks, block->entry.key);
    if (entered) {
        /* A graph or a library that memweir cannot see has freed the last one there. */
        account->outside -= entered->size;
        account->managed -= entered->managed_by ? entered->size : 0;
    } else {
        entered = mw_table_add(&ledger->blocks, block->entry.key);
    }
    if (entered) {
        *entered = (struct counted){entered->entry, block->size, block->managed_by, block->site};
        account->outside += block->size;
        account->managed += block->managed_by ? block->size : 0;
    }
    bool is_peak = account->outside > ledger->peak;
    ledger->peak = mw_max(ledger->peak, account->outside);
    mw_unlock(&ledger->lock);
    return is_peak;
}

static void remove_block(struct mw_account *account, struct counted *block)
{
    account->outside -= block->size;
    account->managed -= block->managed_by ? block->size : 0;
    mw_table_remove(&ledgers[account->device].blocks, block);
}

static bool take(struct mw_account *account, uint64_t key, struct counted *taken)
{
    struct ledger *ledger = &ledgers[account->device];

    if (!account->outside)
        return false;
    mw_lock(&ledger->lock);
    struct counted *block = mw_table_find(&ledger->blocks, key);
    if (block) {
        *taken = *block;
        remove_block(account, block);
    }
    mw_unlock(&ledger->lock);
    return block;
}

void mw_outside_add(struct mw_account *account, uint64_t key, uint64_t size,
                    const struct mw_context *managed_by)
{
    struct ledger *ledger = &ledgers[account->device];
    bool is_peak = enter(account, &(struct counted){{NULL, key}, size, managed_by, 0});
    bool from_pool = !managed_by && !(key & 1);

    /* Below its peak, a pool answers about as fast as the cache does. */
    if (from_pool && !is_peak && mw_config.stacks != MW_STACKS_ALL && !mw_failure_is_open(account))
        return;
    uint32_t site = mw_account_note_allocation(account, size, true);
    mw_lock(&ledger->lock);
    struct counted *block = mw_table_find(&ledger->blocks, key);
    if (block)
        block->site = site;
    mw_unlock(&ledger->lock);
}

void mw_outside_drop(struct mw_account *account, uint64_t key)
{
    take(account, key, &(struct counted){0});
}

CUresult mw_outside_free(const struct mw_call *free_call)
{
    CUdeviceptr pointer = free_call->arguments[0];
    struct counted taken;

    /* The record goes first, because another thread may be given the address at once. */
    MW_EACH_ACCOUNT(account)
    {
        if (pointer & 1 || !take(account, pointer, &taken))
            continue;
        CUresult status = mw_driver_call(free_call);
        if (status != CUDA_SUCCESS)
            enter(account, &taken);
        return status;
    }
    return mw_driver_call(free_call);
}

void mw_outside_forget(const struct mw_context *context)
{
    struct mw_account *account = context->account;

    if (!account || !account->managed)
        return;
    struct ledger *ledger = &ledgers[account->device];
    mw_lock(&ledger->lock);
    for (struct counted *block = mw_table_next(&ledger->blocks, NULL), *next; block; block = next) {
        next = mw_table_next(&ledger->blocks, block);
        if (block->managed_by == context)
            remove_block(account, block);
    }
    mw_unlock(&ledger->lock);
}

void mw_outside_each(const struct mw_account *account, mw_block_visitor *visit, void *data)
{
    struct ledger *ledger = &ledgers[account->device];

    if (!mw_lock_unless_stuck(&ledger->lock))
        return;
    for (struct counted *block = NULL; (block = mw_table_next(&ledger->blocks, block));)
        visit(data, block->site, block->size);
    mw_unlock(&ledger->lock);
}

static CUresult allocate(const struct mw_call *call, int device,
                         const struct mw_context *managed_by)
{
    uint64_t size = call->arguments[1];
    CUresult status = mw_call_with_retry(call, device, size);
    struct mw_account *account = status == CUDA_SUCCESS && size ? mw_account_of(device) : NULL;

    if (account)
        mw_outside_add(account, *(CUdeviceptr *)call->arguments[0], size, managed_by);
    return status;
}

CUresult mw_on_managed_alloc(struct mw_call *call)
{
    const struct mw_context *context = mw_current_context();

    return allocate(call, context ? context->device : MW_CURRENT_DEVICE, context);
}

static int pool_at(const void *handle)
{
    for (int i = 0; i < (int)MW_COUNT(pools); i++)
        if (pools[i].handle == handle)
            return i;
    return -1;
}

CUresult mw_on_pool_alloc(struct mw_call *call)
{
    const struct mw_context *context = mw_current_context();
    bool names_pool =
        call->id == MW_ID_cuMemAllocFromPoolAsync || call->id == MW_ID_cuMemAllocFromPoolAsync_ptsz;
    int at = names_pool && call->arguments[2] ? pool_at((void *)call->arguments[2]) : -1;

    if (at >= 0 && pools[at].device == ON_THE_HOST)
        return mw_call_with_retry(call, MW_PINNED_HOST, call->arguments[1]);
    /* Under capture it is a graph's, which takes no memory until it runs. */
    if (!context || context->open_captures)
        return mw_call_with_retry(call, MW_CURRENT_DEVICE, call->arguments[1]);
    return allocate(call, at >= 0 ? pools[at].device : context->device, NULL);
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

uint64_t mw_outside_pools_idle(int device)
{
    void *pool = NULL;

    if (!ledgers[device].peak)
        return 0;
    MW_DRIVER(cuDeviceGetDefaultMemPool)(&pool, device);
    uint64_t idle = idle_in(pool);
    queries++;
    for (size_t i = 0; i < MW_COUNT(pools); i++)
        if (pools[i].device == device)
            idle += idle_in(pools[i].handle);
    queries--;
    return idle;
}
