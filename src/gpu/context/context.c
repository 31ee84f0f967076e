#include "gpu/context/context.h"

#include "base/options.h"
#include "base/system.h"
#include "gpu/cache/upstream.h"
#include "gpu/card/card.h"

atomic_uint mw_bypass;
_Atomic(struct mw_context *) mw_contexts;

/* Guards the making and reuse of records. No driver call is made under it. */
static struct mw_lock registry_lock;

static struct mw_context *spare_record(int device, size_t capacity)
{
    MW_EACH_CONTEXT (context)
        if (!context->handle && context->device == device)
            return context;

    struct mw_context *context = mw_map(sizeof *context);
    if (!context)
        return NULL;
    context->device = device;
    context->capacity = capacity;
    for (int i = 0; i < MW_ARENA_SLOTS; i++)
        context->slots[i].context = context;
    const struct mw_upstream *upstream =
        mw_config.free == MW_FREE_ORDERED ? &mw_ordered_upstream : &mw_device_upstream;
    context->slots[0].arena = mw_arena_create(upstream, &context->slots[0]);
    if (!context->slots[0].arena) {
        mw_unmap(context, sizeof *context);
        return NULL;
    }
    mw_arena_set_capacity(mw_device_arena(context), capacity);
    if (mw_config.cache.kind != MW_SIZE_UNSET)
        mw_arena_set_cache_limit(mw_device_arena(context),
                                 mw_size_bytes(mw_config.cache, capacity));
    context->next = mw_contexts;
    mw_contexts = context;
    return context;
}

struct mw_context *mw_context_register(CUcontext handle, int device)
{
    struct mw_context *context = mw_context_find(handle);
    size_t capacity;

    if (context || !mw_gpu_is_tracked() ||
        MW_REAL(cuDeviceTotalMem_v2)(&capacity, device) != CUDA_SUCCESS)
        return context;
    mw_lock(&registry_lock);
    context = mw_context_find(handle);
    if (!context && (context = spare_record(device, capacity)))
        context->handle = handle;
    mw_unlock(&registry_lock);
    if (context)
        mw_card_note_context(context);
    return context;
}

struct mw_context *mw_context_for(CUcontext handle)
{
    MW_KEEP_ERRNO;
    struct mw_context *context = mw_context_find(handle);
    int device;

    if (context || !handle || !mw_gpu_is_tracked() ||
        MW_DRIVER(cuCtxPushCurrent_v2)(handle) != CUDA_SUCCESS)
        return context;
    CUresult status = MW_DRIVER(cuCtxGetDevice)(&device);
    mw_context_pop();
    return status == CUDA_SUCCESS ? mw_context_register(handle, device) : NULL;
}

void mw_context_retire(struct mw_context *context)
{
    mw_bypass -= atomic_exchange(&context->open_captures, 0);
    context->captured = context->linked = context->failing = false;
    context->created = context->has_non_blocking_streams = false;
    context->handle = NULL;
}

struct mw_arena_stats mw_device_stats(const struct mw_context *context)
{
    struct mw_arena_stats stats = mw_arena_stats(mw_device_arena(context));

    if (context->packed)
        mw_add_stats(&stats, mw_packed_stats(context->packed));
    return stats;
}

void mw_device_each(const struct mw_context *context, mw_block_visitor *visit, void *data)
{
    mw_arena_each(mw_device_arena(context), visit, data);
    if (context->packed)
        mw_packed_each(context->packed, visit, data);
}

bool mw_device_is_settling(const struct mw_context *context)
{
    return mw_arena_is_settling(mw_device_arena(context)) ||
           (context->packed && mw_packed_is_settling(context->packed));
}

static void set_linked(struct mw_context *context)
{
    if (!context && mw_first_context())
        mw_bypass |= MW_BYPASS_FOR_GOOD;
    if (!context || context->linked)
        return;
    context->linked = true;
    /* An ordered free holds back only the context's own later work. */
    mw_order_finish(context);
}

void mw_context_link(struct mw_context *owner, struct mw_context *user)
{
    if (owner && user && user->device < MW_MOST_DEVICES)
        owner->user_devices |= UINT64_C(1) << user->device;
    set_linked(user);
    set_linked(owner);
}

CUstream mw_stream_of(const struct mw_call *call, int argument)
{
    CUstream stream = (CUstream)call->arguments[argument];

    return !stream && mw_entry_is_per_thread(call->id) ? CU_STREAM_PER_THREAD : stream;
}

static bool is_sticky(CUresult status)
{
    return status == 226 || status == 700 || status == 702 || status == 710 ||
           (status >= 714 && status <= 719) || status == 721 || status == 810 || status == 911;
}

CUresult mw_note_status(CUresult status)
{
    /* The fault is the process's, not only that of the context that reported it. */
    if (is_sticky(status)) {
        MW_EACH_CONTEXT (context)
            if (context->handle)
                context->failing = true;
    }
    return status;
}

void mw_context_pop(void)
{
    MW_INSIST(MW_DRIVER(cuCtxPopCurrent_v2)(&(CUcontext){0}));
}

bool mw_visit_begin(struct mw_visit *visit, const struct mw_context *context)
{
    CUcontext current = NULL, wanted = context->handle;

    visit->capture_mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    if (!wanted || MW_DRIVER(cuCtxGetCurrent)(&current) != CUDA_SUCCESS)
        return false;
    visit->pushed = current != wanted;
    if (visit->pushed && MW_DRIVER(cuCtxPushCurrent_v2)(wanted) != CUDA_SUCCESS)
        return false;
    if (MW_DRIVER(cuThreadExchangeStreamCaptureMode)(&visit->capture_mode) == CUDA_SUCCESS)
        return true;
    if (visit->pushed)
        mw_context_pop();
    return false;
}

struct mw_context *mw_visit_device(struct mw_visit *visit, int device)
{
    struct mw_context *current = mw_current_context();

    if (current && current->device == device && mw_visit_begin(visit, current))
        return current;
    MW_EACH_CONTEXT (context)
        if (context->device == device && mw_visit_begin(visit, context))
            return context;
    return NULL;
}

void mw_visit_for_memory(struct mw_visit *visit, const struct mw_context *context)
{
    if (!context->gate.closing && mw_visit_begin(visit, context))
        return;
    *visit = (struct mw_visit){.capture_mode = CU_STREAM_CAPTURE_MODE_RELAXED};
    MW_INSIST(MW_DRIVER(cuThreadExchangeStreamCaptureMode)(&visit->capture_mode));
}

void mw_visit_end(struct mw_visit *visit)
{
    MW_INSIST(MW_DRIVER(cuThreadExchangeStreamCaptureMode)(&visit->capture_mode));
    if (visit->pushed)
        mw_context_pop();
}

bool mw_context_memory(const struct mw_context *context, size_t *available, size_t *total)
{
    struct mw_visit visit;

    if (!mw_visit_begin(&visit, context))
        return false;
    CUresult status = MW_REAL(cuMemGetInfo_v2)(available, total);
    mw_visit_end(&visit);
    return status == CUDA_SUCCESS;
}

void mw_contexts_after_fork(void)
{
    mw_unlock(&registry_lock);
}
