/* Contexts begin and end. When one ends the driver frees its blocks, cached ones too. */
#include "gpu/card/reserve.h"
#include "gpu/context/gate.h"
#include "gpu/context/streams.h"
#include "gpu/hooks/handlers.h"
#include "gpu/request/call.h"
#include "gpu/request/enter.h"
#include "gpu/request/spill.h"
#include "gpu/watch/failure.h"

enum ending { DESTROY, DETACH, RELEASE, RESET };

/* A context whose arenas are frozen. Reference counts cannot be read, so whether a release was
 * the last shows in one of its blocks: buffer ids are never reused. */
struct watched {
    struct mw_context *context;
    struct mw_arena *arenas[MW_ARENA_SLOTS];
    CUdeviceptr witness;
    unsigned long long witness_id;
    bool has_witness;
};

/* Normally one: the device's primary context. */
enum { MOST_WATCHED = 32 };

static bool read_buffer_id(CUdeviceptr pointer, unsigned long long *id)
{
    return pointer && mw_rely_on(MW_REAL(cuPointerGetAttribute)(id, CU_POINTER_ATTRIBUTE_BUFFER_ID,
                                                                pointer)) == CUDA_SUCCESS;
}

static struct watched watch(struct mw_context *context)
{
    struct watched watched = {.context = context};

    mw_gate_begin_closing(&context->gate);
    if (context->arenas.packed)
        mw_packed_await_paging(context->arenas.packed);
    for (int slot = 0; slot < MW_ARENA_SLOTS; slot++) {
        watched.arenas[slot] = context->arenas.slots[slot].arena;
        uint64_t address = watched.arenas[slot] ? mw_arena_freeze(watched.arenas[slot]) : 0;
        /* An idle block is the better witness: another thread may free a live one meanwhile. */
        if (address && (!watched.witness || mw_arena_stats(watched.arenas[slot]).cached))
            watched.witness = address;
    }
    watched.has_witness = read_buffer_id(watched.witness, &watched.witness_id);
    return watched;
}

/* In doubt, blocks count as gone: forgetting one costs memory, but reusing one corrupts data. The
 * record's reasons not to cache are dropped only when the context has surely ended. */
static void unwatch(const struct watched *watched, enum ending ending, CUresult status)
{
    struct mw_context *context = watched->context;
    bool succeeded = status == CUDA_SUCCESS;
    bool ended = succeeded && (ending == DESTROY || ending == RESET);
    bool gone = succeeded;
    unsigned long long id;
    int active;

    if (succeeded && ending == RELEASE &&
        mw_rely_on(MW_DRIVER(cuDevicePrimaryCtxGetState)(context->device, &(unsigned){0},
                                                         &active)) == CUDA_SUCCESS)
        gone = ended = !active;
    /* Mapped memory can be no witness, so for the packed arena attachments are counted. */
    if (succeeded && ending == DETACH)
        ended = mw_context_detach(context);
    if (watched->has_witness && !(ended && ending == DESTROY))
        gone = !read_buffer_id(watched->witness, &id) || id != watched->witness_id;

    if (ended)
        mw_streams_forget(context);
    if (ended && gone)
        mw_context_retire(context);
    if (gone)
        mw_evictions++;
    if (succeeded)
        mw_spill_forget(context);
    if (gone) {
        mw_outside_forget(context);
        mw_reserve_forget(context);
    }
    for (int slot = 0; slot < MW_ARENA_SLOTS; slot++)
        if (watched->arenas[slot])
            mw_arena_thaw(watched->arenas[slot], gone);
    mw_gate_end_closing(&context->gate);
    MW_DEBUG_WALK(mw_device_verify(context));
    if (gone)
        mw_reserve_balance(context->card);
}

CUresult mw_on_init(struct mw_call *call)
{
    CUresult status = mw_driver_call(call);

    if (status == CUDA_ERROR_OUT_OF_MEMORY && mw_gpu_is_tracked())
        mw_failure_note_start();
    return status;
}

CUresult mw_on_context_end(struct mw_call *call)
{
    CUcontext handle = (CUcontext)call->arguments[0];
    struct mw_context *context = mw_context_find(handle);

    if (!context)
        return mw_driver_call(call);
    struct watched watched = watch(context);
    CUresult status = mw_driver_call(call);
    unwatch(&watched, call->id == MW_ID_cuCtxDetach ? DETACH : DESTROY, status);
    return status;
}

static CUresult end_primary(struct mw_call *call, int device, enum ending ending)
{
    struct watched watched[MOST_WATCHED];
    int count = 0;

    MW_EACH_CONTEXT (context) {
        if (!context->handle || context->created ||
            (device != MW_EVERY_DEVICE && context->device != device))
            continue;
        if (count < MOST_WATCHED)
            watched[count++] = watch(context);
        else
            mw_stop_tracking();
    }
    CUresult status = mw_driver_call(call);
    while (count)
        unwatch(&watched[--count], ending, status);
    return status;
}

CUresult mw_on_primary_end(struct mw_call *call)
{
    int device = (int)call->arguments[0];
    bool resets =
        call->id == MW_ID_cuDevicePrimaryCtxReset || call->id == MW_ID_cuDevicePrimaryCtxReset_v2;

    return end_primary(call, device, resets ? RESET : RELEASE);
}

CUresult mw_on_context_attach(struct mw_call *call)
{
    const CUcontext *out = (CUcontext *)call->arguments[0];
    CUresult status = mw_driver_call(call);

    if (status == CUDA_SUCCESS)
        mw_context_attach(mw_enter_context(*out));
    return status;
}

CUresult mw_on_context_create(struct mw_call *call)
{
    int device_at = call->id == MW_ID_cuCtxCreate_v2 ? 2 : call->id == MW_ID_cuCtxCreate_v3 ? 4 : 3;
    const CUcontext *out = (CUcontext *)call->arguments[0];
    int device = (int)call->arguments[device_at];
    CUresult status = mw_call_with_retry(call, device, MW_UNKNOWN_SIZE);

    if (status != CUDA_SUCCESS)
        return status;
    CUcontext handle = *out;
    struct mw_context *context = mw_context_find(handle);
    if (context) {
        /* The handle's last owner has ended. The thread that ended it may not be done yet. */
        for (unsigned round = 0; context->gate.closing;)
            mw_back_off(&round);
        if (context->handle == handle) {
            struct watched watched = watch(context);
            unwatch(&watched, DESTROY, CUDA_SUCCESS);
        }
    }
    mw_context_note_origin(mw_enter_context_on(handle, device), true);
    return status;
}

CUresult mw_on_primary_retain(struct mw_call *call)
{
    const CUcontext *out = (CUcontext *)call->arguments[0];
    int device = (int)call->arguments[1];
    CUresult status = mw_call_with_retry(call, device, MW_UNKNOWN_SIZE);

    if (status == CUDA_SUCCESS)
        mw_context_note_origin(mw_enter_context_on(*out, device), false);
    return status;
}

/* A green context shares the primary one's memory, but a wait on it covers only its own work. */
CUresult mw_on_green_context_create(struct mw_call *call)
{
    int device = (int)call->arguments[2];
    CUresult status = mw_call_with_retry(call, device, MW_UNKNOWN_SIZE);

    if (status == CUDA_SUCCESS)
        mw_stop_caching("the program made a green context");
    return status;
}

/* It holds a reference to its device's primary context, which may be the last. */
CUresult mw_on_green_context_destroy(struct mw_call *call)
{
    return end_primary(call, MW_EVERY_DEVICE, RELEASE);
}
