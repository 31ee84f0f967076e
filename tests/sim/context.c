/* The life of contexts, and each thread's stack of them. */
#include "driver.h"

enum { STACK_DEPTH = 256 };

struct charge {
    struct node node; /* key: holder */
    uint64_t bytes;
};

static LIST_HEAD(, CUctx_st) live_contexts, spare_contexts, replaced_primaries;
static uint64_t last_serial;

static __thread struct {
    CUcontext context;
    uint64_t serial;
} stack[STACK_DEPTH];
static __thread int depth;

CUcontext context_top(void)
{
    return depth ? stack[depth - 1].context : NULL;
}

CUresult context_check(CUcontext context)
{
    if (!context)
        return CUDA_ERROR_INVALID_CONTEXT;
    return context->live ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

static CUresult resolve_even_if_poisoned(CUcontext *context)
{
    if (*context)
        return context_check(*context);
    *context = context_top();
    TRY(context_check(*context));
    /* A primary context comes back to life under its users. A created one does not. */
    bool replaced = !(*context)->primary && (*context)->serial != stack[depth - 1].serial;
    return replaced ? CUDA_ERROR_CONTEXT_IS_DESTROYED : CUDA_SUCCESS;
}

CUresult context_resolve(CUcontext *context)
{
    TRY(resolve_even_if_poisoned(context));
    return devices[(*context)->device].sticky;
}

CUresult context_charge(CUcontext context, const void *holder, uint64_t bytes)
{
    struct charge *charge = (struct charge *)tree_find(context->charges, (uintptr_t)holder, 0);
    uint64_t before = charge ? charge->bytes : 0;
    if (bytes > MAX_REQUEST)
        return CUDA_ERROR_OUT_OF_MEMORY;
    bytes = round_up(bytes, PAGE);
    if (bytes > before)
        TRY(card_charge(context->device, bytes - before));
    else
        card_refund(context->device, before - bytes);

    if (!charge && bytes) {
        charge = new_object(sizeof *charge);
        charge->node.key = (uintptr_t)holder;
        tree_insert(&context->charges, &charge->node);
    }
    if (bytes) {
        charge->bytes = bytes;
    } else if (charge) {
        tree_remove(&context->charges, &charge->node);
        free(charge);
    }
    return CUDA_SUCCESS;
}

void contexts_refund(const void *holder)
{
    for (CUcontext each = LIST_FIRST(&live_contexts); each; each = LIST_NEXT(each, link))
        context_charge(each, holder, 0);
}

void mark_peers(struct marker *marker, CUcontext owner)
{
    for (CUcontext each = LIST_FIRST(&live_contexts); each; each = LIST_NEXT(each, link))
        if (peer_enabled(each, owner) || each->copies_across)
            mark_context(marker, each);
}

static CUresult context_start(CUcontext context, CUdevice device, unsigned flags, CUcontext owner)
{
    TRY(devices[device].sticky);
    *context = (struct CUctx_st){
        .owner = owner ? owner : context,
        .id = context->id,
        .primary = context->primary,
        .device = device,
        .flags = flags,
        .users = 1,
        .device_pages.page = PAGE,
        .managed_pages.page = PAGE,
        .host_pages.page = PAGE,
        .limits = {[CU_LIMIT_STACK_SIZE] = 1024,
                   [CU_LIMIT_PRINTF_FIFO_SIZE] = MIB,
                   [CU_LIMIT_MALLOC_HEAP_SIZE] = 8 * MIB},
    };
    TRY(context_charge(context, context, owner ? 0 : config.context_cost));
    context->serial = ++last_serial;
    if (!context->id || !context->primary || !config.reset_keeps_id)
        context->id = context->serial;
    context->live = true;
    context->legacy = stream_create(context, 0, 0);
    LIST_INSERT_HEAD(&live_contexts, context, link);
    return CUDA_SUCCESS;
}

CUresult context_create(CUcontext *out, CUdevice device, unsigned flags, CUcontext owner)
{
    REQUIRE(out && !(flags & ~CU_CTX_FLAGS_MASK));
    TRY(device_check(device));
    CUcontext context = config.reuse_contexts ? LIST_FIRST(&spare_contexts) : NULL;
    if (context)
        LIST_REMOVE(context, link);
    else
        context = new_object(sizeof *context);
    CUresult result = context_start(context, device, flags, owner);
    if (result)
        LIST_INSERT_HEAD(&spare_contexts, context, link);
    else
        *out = context;
    return result;
}

void context_end(CUcontext context)
{
    if (context->ending)
        return;
    context->ending = true;
    for (;;) {
        struct marker pending = {0};
        mark_context(&pending, context);
        if (!pending.count)
            break;
        work_wait(&pending);
    }
    context->live = false;
    while (!LIST_EMPTY(&context->streams))
        stream_end(LIST_FIRST(&context->streams));
    blocks_end_context(context);
    while (context->charges)
        context_charge(context, bytes_at(context->charges->key), 0);
    marker_clear(&context->gate);
    LIST_REMOVE(context, link);
    if (!context->primary)
        LIST_INSERT_HEAD(&spare_contexts, context, link);
}

CUresult primary_retain(CUcontext *out, CUdevice device)
{
    REQUIRE(out);
    TRY(device_check(device));
    struct device *state = &devices[device];
    CUcontext old = state->primary;
    if (!old || (!old->live && old->serial && !config.reuse_contexts)) {
        if (old)
            LIST_INSERT_HEAD(&replaced_primaries, old, link);
        state->primary = new_object(sizeof *state->primary);
        state->primary->primary = true;
        state->primary->id = old ? old->id : 0;
    }
    if (!state->primary->live)
        TRY(context_start(state->primary, device, state->primary_flags, NULL));
    state->primary_users++;
    *out = state->primary;
    return CUDA_SUCCESS;
}

/* A reset leaves the count of users alone. The context is destroyed until the next retain. */
static CUresult primary_reset(CUdevice device)
{
    TRY(device_check(device));
    CUcontext primary = devices[device].primary;
    if (primary && primary->live)
        context_end(primary);
    devices[device].primary_flags = 0;
    return CUDA_SUCCESS;
}

CUresult primary_release(CUdevice device)
{
    TRY(device_check(device));
    if (!devices[device].primary_users)
        return CUDA_ERROR_INVALID_CONTEXT;
    return --devices[device].primary_users ? CUDA_SUCCESS : primary_reset(device);
}

static CUresult primary_set_flags(CUdevice device, unsigned flags)
{
    TRY(device_check(device));
    REQUIRE(!(flags & ~CU_CTX_FLAGS_MASK));
    devices[device].primary_flags = flags;
    if (devices[device].primary)
        devices[device].primary->flags = flags;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active)
{
    ENTER(NEEDS_INIT);
    TRY(device_check(device));
    TRY(ANSWER(flags, devices[device].primary_flags));
    return ANSWER(active, devices[device].primary && devices[device].primary->live);
}

static CUresult push(CUcontext context)
{
    REQUIRE(context);
    if (!context->primary)
        TRY(context_check(context));
    if (depth == STACK_DEPTH)
        fatal("more than %d contexts are pushed on one thread", STACK_DEPTH);
    stack[depth].context = context;
    stack[depth++].serial = context->serial;
    return CUDA_SUCCESS;
}

static CUresult pop(CUcontext *out)
{
    if (!depth)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (out)
        *out = context_top();
    depth--;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    ENTER(NEEDS_INIT);
    if (context && !context->primary)
        TRY(context_check(context));
    pop(NULL);
    return context ? push(context) : CUDA_SUCCESS;
}

static CUresult create(CUcontext *out, unsigned flags, CUdevice device)
{
    TRY(context_create(out, device, flags, NULL));
    return push(*out);
}

CUresult cuCtxCreate_v3(CUcontext *out, CUexecAffinityParam *affinity, int count, unsigned flags,
                        CUdevice device)
{
    ENTER(NEEDS_INIT);
    return affinity && count ? CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY : create(out, flags, device);
}

CUresult cuCtxCreate_v4(CUcontext *out, CUctxCreateParams *extra, unsigned flags, CUdevice device)
{
    ENTER(NEEDS_INIT);
    if (extra && extra->execAffinityParams && extra->numExecAffinityParams)
        return CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY;
    return extra && extra->cigParams ? CUDA_ERROR_NOT_SUPPORTED : create(out, flags, device);
}

static CUresult destroy(CUcontext context)
{
    REQUIRE(context);
    if (!context->live || context->primary || context->owner != context)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (context_top() == context)
        pop(NULL);
    context_end(context);
    return CUDA_SUCCESS;
}

CUresult cuCtxAttach(CUcontext *out, unsigned flags)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE(out && !flags);
    *out = context_top();
    (*out)->users++;
    return CUDA_SUCCESS;
}

CUresult cuCtxDetach(CUcontext context)
{
    ENTER(NEEDS_INIT);
    if (context_check(context) || context != context_top())
        return CUDA_ERROR_INVALID_CONTEXT;
    if (context->users == 1)
        return destroy(context);
    context->users--;
    return CUDA_SUCCESS;
}

static CUresult get_device(CUdevice *out, CUcontext context)
{
    TRY(resolve_even_if_poisoned(&context));
    return ANSWER(out, context->device);
}

CUresult cuCtxGetId(CUcontext context, unsigned long long *id)
{
    ENTER(NEEDS_INIT);
    TRY(resolve_even_if_poisoned(&context));
    return ANSWER(id, context->id);
}

// clang-format off
CALL(cuDevicePrimaryCtxRetain, NEEDS_INIT, (CUcontext *out, CUdevice device),
     primary_retain(out, device))
CALL(cuDevicePrimaryCtxRelease, NEEDS_INIT, (CUdevice device), primary_release(device))
CALL(cuDevicePrimaryCtxRelease_v2, NEEDS_INIT, (CUdevice device), primary_release(device))
CALL(cuDevicePrimaryCtxReset, NEEDS_INIT, (CUdevice device), primary_reset(device))
CALL(cuDevicePrimaryCtxReset_v2, NEEDS_INIT, (CUdevice device), primary_reset(device))
CALL(cuDevicePrimaryCtxSetFlags, NEEDS_INIT, (CUdevice device, unsigned flags),
     primary_set_flags(device, flags))
CALL(cuDevicePrimaryCtxSetFlags_v2, NEEDS_INIT, (CUdevice device, unsigned flags),
     primary_set_flags(device, flags))
CALL(cuCtxCreate, NEEDS_INIT, (CUcontext *out, unsigned flags, CUdevice device),
     create(out, flags, device))
CALL(cuCtxCreate_v2, NEEDS_INIT, (CUcontext *out, unsigned flags, CUdevice device),
     create(out, flags, device))
CALL(cuCtxDestroy, NEEDS_INIT, (CUcontext context), destroy(context))
CALL(cuCtxDestroy_v2, NEEDS_INIT, (CUcontext context), destroy(context))
CALL(cuCtxPushCurrent, NEEDS_INIT, (CUcontext context), push(context))
CALL(cuCtxPushCurrent_v2, NEEDS_INIT, (CUcontext context), push(context))
CALL(cuCtxPopCurrent, NEEDS_INIT, (CUcontext *out), pop(out))
CALL(cuCtxPopCurrent_v2, NEEDS_INIT, (CUcontext *out), pop(out))
CALL(cuCtxGetCurrent, NEEDS_INIT, (CUcontext *out), ANSWER(out, context_top()))
CALL(cuCtxGetDevice, NEEDS_INIT, (CUdevice *out), get_device(out, NULL))
CALL(cuCtxGetDevice_v2, NEEDS_INIT, (CUdevice *out, CUcontext context), get_device(out, context))
// clang-format on
