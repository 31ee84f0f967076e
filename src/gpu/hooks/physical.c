/* Memory from cuMemCreate, as expandable segments and NCCL use it. The driver gets it back only
 * when its last handle and its last mapping are gone, so both are followed. */
#include "gpu/cache/pressure.h"
#include "gpu/card/outside.h"
#include "gpu/hooks/handlers.h"
#include "gpu/request/rescue.h"

struct memory {
    struct mw_table_node node; /* keyed as in the card */
    struct mw_card *card;
    unsigned references;
};

/* A handle, held `extent` times, or a mapping of `extent` bytes. */
struct reference {
    struct mw_table_node node;
    struct memory *memory;
    uint64_t extent;
};

/* Guards the tables, and comes before the lock of outside.c. */
static struct mw_lock lock;
static struct mw_table memories = {.record_size = sizeof(struct memory)};
static struct mw_table handles = {.record_size = sizeof(struct reference)};
static struct mw_table mappings = {.record_size = sizeof(struct reference)};

static void unreference(struct memory *memory)
{
    if (--memory->references)
        return;
    mw_outside_drop(memory->card, memory->node.key);
    mw_table_remove(&memories, memory);
}

static void refer(struct mw_table *table, uint64_t key, struct memory *memory, uint64_t extent)
{
    struct reference *reference = mw_table_find(table, key);

    if (!reference && (reference = mw_table_add(table, key)))
        reference->memory = memory;
    if (reference) {
        reference->extent += extent;
        reference->memory->references++;
    }
}

CUresult mw_on_physical_alloc(struct mw_call *call)
{
    static _Atomic(uint64_t) serial;
    const CUmemAllocationProp *properties = (const CUmemAllocationProp *)call->arguments[2];
    int device = properties && properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE
                     ? properties->location.id
                     : MW_PINNED_HOST;
    CUresult status = mw_call_with_retry(call, device, call->arguments[1]);
    struct mw_card *card = status == CUDA_SUCCESS ? mw_card_of(device) : NULL;

    if (!card)
        return status;
    uint64_t key = serial++ * 2 + 1;
    mw_outside_add(card, key, call->arguments[1], MW_PHYSICAL);
    mw_lock(&lock);
    struct memory *memory = mw_table_add(&memories, key);
    if (memory) {
        memory->card = card;
        refer(&handles, *(uint64_t *)call->arguments[0], memory, 1);
    }
    mw_unlock(&lock);
    return status;
}

CUresult mw_on_physical_retain(struct mw_call *call)
{
    CUresult status = mw_driver_call(call);

    if (status != CUDA_SUCCESS || !mw_gpu_is_tracked())
        return status;
    uint64_t handle = *(uint64_t *)call->arguments[0];
    mw_lock(&lock);
    struct reference *known = mw_table_find(&handles, handle);
    if (known || (known = mw_table_find(&mappings, call->arguments[1])))
        refer(&handles, handle, known->memory, 1);
    mw_unlock(&lock);
    return status;
}

CUresult mw_on_physical_release(struct mw_call *call)
{
    if (!mw_gpu_is_tracked())
        return mw_driver_call(call);

    /* The handle goes first, because another thread may be given its number at once. */
    mw_lock(&lock);
    struct reference *handle = mw_table_find(&handles, call->arguments[0]);
    struct memory *memory = handle ? handle->memory : NULL;
    if (handle && --handle->extent == 0)
        mw_table_remove(&handles, handle);
    mw_unlock(&lock);

    CUresult status = mw_driver_call(call);
    if (memory) {
        mw_lock(&lock);
        if (status != CUDA_SUCCESS)
            refer(&handles, call->arguments[0], memory, 1);
        unreference(memory);
        mw_unlock(&lock);
    }
    return status;
}

CUresult mw_on_map(struct mw_call *call)
{
    CUresult status = mw_retried(call);

    mw_thread_was_refused = false;
    if (status != CUDA_SUCCESS || !mw_gpu_is_tracked())
        return status;
    mw_lock(&lock);
    struct reference *handle = mw_table_find(&handles, call->arguments[3]);
    if (handle)
        refer(&mappings, call->arguments[0], handle->memory, call->arguments[1]);
    mw_unlock(&lock);
    return status;
}

CUresult mw_on_unmap(struct mw_call *call)
{
    CUresult status = mw_driver_call(call);
    uint64_t end = call->arguments[0] + call->arguments[1];

    if (status != CUDA_SUCCESS || !mw_gpu_is_tracked())
        return status;
    mw_lock(&lock);
    for (uint64_t at = call->arguments[0]; at < end;) {
        struct reference *mapping = mw_table_find(&mappings, at);
        at += mapping ? mapping->extent : MW_DEVICE_PAGE;
        if (mapping) {
            unreference(mapping->memory);
            mw_table_remove(&mappings, mapping);
        }
    }
    mw_unlock(&lock);
    return status;
}
