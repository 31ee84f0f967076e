#include "gpu/request/spill.h"

#include "base/cgroup.h"
#include "base/message.h"
#include "base/options.h"
#include "base/system.h"
#include "gpu/context/peers.h"
#include "gpu/context/visit.h"

struct spilled {
    struct mw_table_node node; /* keyed by device address */
    void *host;
    uint64_t size;
    unsigned long long id;
    struct mw_context *context;
};

static struct mw_lock lock;
static struct mw_table blocks = {.record_size = sizeof(struct spilled)};
static _Atomic(uint64_t) total;

/* Pinned memory cannot be paged out, and the kernel would kill the job rather than refuse it. */
static bool host_has_room(uint64_t size)
{
    struct mw_cgroup cgroup;
    uint64_t available = mw_proc_number("/proc/meminfo", "MemAvailable:") * MW_KIB;
    uint64_t machine = mw_machine_memory();

    mw_cgroup_find(&cgroup);
    if (cgroup.limit && mw_cgroup_usage(&cgroup) + size > cgroup.limit - cgroup.limit / 10)
        return false;
    return size + mw_min(machine / 20, 4 * MW_GIB) <= (available ? available : machine / 2);
}

static void remove_block(struct spilled *block)
{
    block->context->card->spilled -= block->size;
    mw_table_remove(&blocks, block);
}

static void forget(struct spilled *block)
{
    total -= block->size;
    remove_block(block);
}

static bool enter(const struct spilled *block)
{
    mw_lock(&lock);
    /* Its context has ended, and the thread that ended it has yet to say so. */
    struct spilled *entered = mw_table_find(&blocks, block->node.key);
    if (entered)
        forget(entered);
    if ((entered = mw_table_add(&blocks, block->node.key))) {
        *entered =
            (struct spilled){entered->node, block->host, block->size, block->id, block->context};
        block->context->card->spilled += block->size;
    }
    mw_unlock(&lock);
    return entered;
}

/* Ids are never reused. 0 if nothing is allocated there. */
static unsigned long long id_at(CUdeviceptr pointer)
{
    unsigned long long id = 0;

    MW_REAL(cuPointerGetAttribute)(&id, CU_POINTER_ATTRIBUTE_BUFFER_ID, pointer);
    return id;
}

static bool pin(struct mw_context *context, CUdeviceptr *out, size_t size)
{
    static atomic_bool has_declined;
    struct spilled block = {.size = size, .context = context};

    if (!host_has_room(size)) {
        if (!atomic_exchange(&has_declined, true))
            mw_say("%s cannot be spilled: the job has too little host memory left.", MW_SIZE(size));
        return false;
    }
    if (MW_REAL(cuMemHostAlloc)(&block.host, size,
                                CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP))
        return false;
    CUresult status = MW_DRIVER(cuMemHostGetDevicePointer_v2)(&block.node.key, block.host, 0);
    block.id = id_at(block.node.key);
    if (status != CUDA_SUCCESS || !enter(&block)) {
        MW_REAL(cuMemFreeHost)(block.host);
        return false;
    }
    *out = block.node.key;
    return true;
}

bool mw_spill_alloc(struct mw_context *context, CUdeviceptr *out, size_t size)
{
    static atomic_bool has_warned;
    uint64_t most = context->card ? mw_size_bytes(mw_config.spill, context->capacity) : 0;

    if (size > most)
        return false;
    if (atomic_fetch_add(&total, size) + size > most || !pin(context, out, size)) {
        total -= size;
        return false;
    }
    if (!atomic_exchange(&has_warned, true))
        mw_say("GPU %d is full, so %s was spilled to host memory, where it is many times slower. "
               "Up to %s may be.",
               context->device, MW_SIZE(size), MW_SIZE(most));
    return true;
}

/* Copies the block's record, and with `takes` also removes it. */
static bool find(CUdeviceptr pointer, struct spilled *found, bool takes)
{
    if (MW_LIKELY(!total) || !mw_gpu_is_tracked())
        return false;
    mw_lock(&lock);
    struct spilled *block = mw_table_find(&blocks, pointer);
    if (block)
        *found = *block;
    if (block && takes)
        remove_block(block);
    mw_unlock(&lock);
    return block;
}

bool mw_is_spilled(CUdeviceptr pointer)
{
    return find(pointer, &(struct spilled){0}, false);
}

static CUresult unpin(CUdeviceptr pointer)
{
    struct spilled taken;

    if (!find(pointer, &taken, true))
        return CUDA_ERROR_INVALID_VALUE;
    CUresult status = MW_REAL(cuMemFreeHost)(taken.host);
    if (status == CUDA_SUCCESS || !enter(&taken))
        total -= taken.size;
    return status;
}

CUresult mw_spill_free(CUdeviceptr pointer)
{
    struct spilled block;

    /* Whether this thread may free at all is for the driver to say. */
    CUresult status = MW_REAL(cuMemFree_v2)(MW_UNALLOCATED);
    if (status != CUDA_ERROR_INVALID_VALUE || !find(pointer, &block, false))
        return status;

    /* cuMemFree waits for the GPU, but cuMemFreeHost is not said to. */
    status = mw_settle_spilled(block.context);
    return status == CUDA_SUCCESS ? unpin(pointer) : status;
}

CUresult mw_spill_free_after(CUdeviceptr pointer, CUstream stream)
{
    struct spilled block;
    struct mw_visit visit;

    if (!find(pointer, &block, false))
        return CUDA_ERROR_INVALID_VALUE;
    /* Stream 0 means the current context's, so that one stays current. */
    const struct mw_context *current = mw_context_current();
    mw_visit_for_memory(&visit, current ? current : block.context);
    CUresult status = MW_DRIVER(cuStreamSynchronize)(stream);
    if (status == CUDA_SUCCESS)
        status = unpin(pointer);
    mw_visit_end(&visit);
    return status;
}

void mw_spill_forget(const struct mw_context *context)
{
    if (!total)
        return;
    /* The driver is asked about copies, so that the lock is not held meanwhile. */
    mw_lock(&lock);
    size_t count = 0, bytes = blocks.count * sizeof(struct spilled);
    struct spilled *copies = mw_map(bytes);
    for (struct spilled *block = NULL; copies && (block = mw_table_next(&blocks, block));)
        if (block->context == context)
            copies[count++] = *block;
    mw_unlock(&lock);

    while (count--) {
        if (id_at(copies[count].node.key) == copies[count].id)
            continue;
        mw_lock(&lock);
        struct spilled *block = mw_table_find(&blocks, copies[count].node.key);
        if (block && block->id == copies[count].id)
            forget(block);
        mw_unlock(&lock);
    }
    mw_unmap(copies, bytes);
}
