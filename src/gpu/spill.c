#include "gpu/spill.h"

#include "base/cgroup.h"
#include "base/message.h"
#include "base/options.h"
#include "base/system.h"

struct spilled {
    struct mw_entry entry; /* keyed by device address */
    void *host;
    uint64_t size;
    struct mw_context *context;
};

/* Guards the table. Nothing is taken under it. */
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

static bool enter(const struct spilled *block)
{
    mw_lock(&lock);
    struct spilled *entered = mw_table_add(&blocks, block->entry.key);
    if (entered) {
        *entered = (struct spilled){entered->entry, block->host, block->size, block->context};
        block->context->account->spilled += block->size;
    }
    mw_unlock(&lock);
    return entered;
}

static void remove_block(struct spilled *block)
{
    block->context->account->spilled -= block->size;
    mw_table_remove(&blocks, block);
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
    if (MW_DRIVER(cuMemHostGetDevicePointer_v2)(&block.entry.key, block.host, 0) ||
        !enter(&block)) {
        MW_REAL(cuMemFreeHost)(block.host);
        return false;
    }
    *out = block.entry.key;
    return true;
}

bool mw_spill_alloc(struct mw_context *context, CUdeviceptr *out, size_t size)
{
    static atomic_bool has_warned;
    uint64_t most = context->account ? mw_size_bytes(mw_config.spill, context->capacity) : 0;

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

/* cuMemFree waits for the GPU, but cuMemFreeHost is not said to. Under capture that wait would
 * destroy the graph, and the driver decides. */
static void wait_for_work(struct mw_context *context)
{
    struct mw_visit visit;

    if (!context->open_captures && mw_visit_begin(&visit, context)) {
        mw_note_status(MW_DRIVER(cuCtxSynchronize)());
        mw_visit_end(&visit);
    }
}

bool mw_spill_free(CUdeviceptr pointer, CUresult *status)
{
    struct spilled taken = {0};

    if (MW_LIKELY(!total) || !mw_gpu_is_tracked())
        return false;
    mw_lock(&lock);
    struct spilled *block = mw_table_find(&blocks, pointer);
    if (block) {
        taken = *block;
        remove_block(block);
    }
    mw_unlock(&lock);
    if (!block)
        return false;

    wait_for_work(taken.context);
    *status = mw_note_status(MW_REAL(cuMemFreeHost)(taken.host));
    if (*status == CUDA_SUCCESS || !enter(&taken))
        total -= taken.size;
    return true;
}

void mw_spill_forget(const struct mw_context *context)
{
    if (!total)
        return;
    mw_lock(&lock);
    for (struct spilled *block = mw_table_next(&blocks, NULL), *next; block; block = next) {
        next = mw_table_next(&blocks, block);
        if (block->context == context) {
            total -= block->size;
            remove_block(block);
        }
    }
    mw_unlock(&lock);
}
