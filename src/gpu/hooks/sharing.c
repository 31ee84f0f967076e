/* Calls that let another process, device or context reach a block. Waiting for the owning context
 * then no longer proves that the block is unused, so its free must be the driver's. */
#include "base/message.h"
#include "base/options.h"
#include "gpu/cache/mapping.h"
#include "gpu/cache/pressure.h"
#include "gpu/context/peers.h"
#include "gpu/hooks/handlers.h"
#include "gpu/hooks/pointers.h"
#include "gpu/request/enter.h"

CUresult mw_on_ipc_export(struct mw_call *call)
{
    static atomic_bool has_said;
    CUdeviceptr pointer = call->arguments[1];
    struct mw_context *owner = mw_packed_owner(pointer);

    if (owner && mw_packed_find(owner->arenas.packed, pointer, &(struct mw_placement){0}) &&
        !atomic_exchange(&has_said, true))
        mw_say("packed GPU memory cannot be shared by cudaIpcGetMemHandle. Run with "
               "--arena=blocks.");
    /* A handle would stand for the whole page or range, so the driver must never make one. */
    call->arguments[1] = owner ? MW_UNALLOCATED : mw_pointer_expose(pointer);
    return mw_retried(call);
}

CUresult mw_on_range_export(struct mw_call *call)
{
    /* The range is in host pages, so it may start before a small block and cover its neighbours. */
    enum { MOST_SCANNED = 2 * MW_DEVICE_PAGE };
    CUdeviceptr start = call->arguments[1];
    uint64_t size = call->arguments[2];

    mw_pointer_expose(start);
    MW_EACH_CONTEXT (context) {
        uint64_t step = size > MOST_SCANNED ? MW_DEVICE_PAGE : MW_SMALL_GRAIN;
        for (uint64_t at = 0; at < mw_min(size, MW_LARGEST_BLOCK); at += step)
            mw_arena_forbid_reuse(mw_device_arena(context), start + at);
    }
    return mw_retried(call);
}

CUresult mw_on_set_attribute(struct mw_call *call)
{
    CUdeviceptr pointer = call->arguments[2];

    call->arguments[2] = mw_pointer_expose(pointer);
    return mw_retried(call);
}

CUresult mw_on_enable_peer(struct mw_call *call)
{
    CUcontext peer = (CUcontext)call->arguments[0];
    struct mw_context *user = mw_enter_current();

    /* Without its device there could be no grant. */
    if (!user && mw_config.arena == MW_ARENA_PACKED && mw_context_find(peer))
        return CUDA_ERROR_INVALID_CONTEXT;
    CUresult status = mw_retried(call);
    /* Opening an IPC handle may have enabled it. */
    if (status != CUDA_SUCCESS && status != CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED)
        return status;
    struct mw_context *owner = mw_enter_context(peer);
    mw_context_link(owner, user);
    CUresult granted = owner && user ? mw_packed_grant(owner, user->device) : CUDA_SUCCESS;
    return granted == CUDA_SUCCESS ? status : granted;
}

/* Opening a handle can enable peer access, to any context of this process. */
CUresult mw_ipc_open(enum mw_entry_id id, CUdeviceptr *out, const CUipcMemHandle *handle,
                     unsigned flags)
{
    __typeof__(&cuIpcOpenMemHandle) open_really = mw_driver_entry(id);
    struct mw_retry retry = mw_retry_on(MW_CURRENT_DEVICE, MW_UNKNOWN_SIZE);
    CUresult status;

    do
        status = open_really(out, *handle, flags);
    while (mw_should_retry(&retry, status));
    if (status == CUDA_SUCCESS) {
        MW_EACH_CONTEXT (context)
            if (context->handle)
                mw_context_link(context, context);
    }
    return status;
}

/* The two sides of a copy, destination first. Host memory has no owner. */
struct copy {
    struct mw_context *current, *owners[2];
    bool crosses; /* a side is packed memory of another device than the current one */
};

/* A copy needs no peer access to read or write another context's block. */
static void link_owner(struct copy *copy, int side, CUdeviceptr pointer)
{
    int attributes[] = {CU_POINTER_ATTRIBUTE_CONTEXT, CU_POINTER_ATTRIBUTE_MEMORY_TYPE};
    struct mw_context *owner = mw_packed_owner(pointer);
    CUcontext handle = NULL;
    unsigned type = 0;

    if (owner)
        copy->crosses |= owner->device != copy->current->device;
    else if (MW_REAL(cuPointerGetAttributes)(2, attributes, (void *[]){&handle, &type}, pointer) ==
                 CUDA_SUCCESS &&
             type == CU_MEMORYTYPE_DEVICE && handle)
        owner = mw_enter_context(handle);
    else
        return;
    copy->owners[side] = owner;
    if (owner != copy->current)
        mw_context_link(owner, copy->current);
}

static struct copy link_owners(CUdeviceptr destination, CUdeviceptr source)
{
    const struct mw_context *first = mw_first_context();
    struct copy copy = {.current = first && first->next ? mw_enter_current() : NULL};

    if (copy.current) {
        link_owner(&copy, 0, destination);
        link_owner(&copy, 1, source);
    }
    return copy;
}

/* For a copy that has no peer form. If the devices cannot be linked, it is the driver's to refuse.
 */
static void grant_to_copier(const struct copy *copy)
{
    for (int side = 0; side < 2 && copy->crosses; side++) {
        struct mw_context *owner = copy->owners[side];
        int can = 0;
        if (owner && owner->device != copy->current->device)
            MW_DRIVER(cuDeviceCanAccessPeer)(&can, copy->current->device, owner->device);
        if (can)
            mw_packed_grant(owner, copy->current->device);
    }
}

static enum mw_entry_id peer_form_of(enum mw_entry_id id)
{
    switch (id) {
    case MW_ID_cuMemcpy:
    case MW_ID_cuMemcpyDtoD_v2:
        return MW_ID_cuMemcpyPeer;
    case MW_ID_cuMemcpy_ptds:
    case MW_ID_cuMemcpyDtoD_v2_ptds:
        return MW_ID_cuMemcpyPeer_ptds;
    case MW_ID_cuMemcpyAsync:
    case MW_ID_cuMemcpyDtoDAsync_v2:
        return MW_ID_cuMemcpyPeerAsync;
    default:
        return MW_ID_cuMemcpyPeerAsync_ptsz;
    }
}

/* Mapped memory of another device can be copied only by the peer form, or with a grant. */
CUresult mw_on_copy(struct mw_call *call)
{
    uintptr_t destination = call->arguments[0], source = call->arguments[1];
    uintptr_t size = call->arguments[2], stream = call->arguments[3];
    struct copy copy = link_owners(destination, source);

    if (copy.crosses && copy.owners[0] && copy.owners[1] && !(mw_bypass & MW_BYPASS_CAPTURES)) {
        struct mw_call peer = {peer_form_of(call->id),
                               {destination, (uintptr_t)copy.owners[0]->handle, source,
                                (uintptr_t)copy.owners[1]->handle, size, stream}};
        return mw_note_status(mw_driver_call(&peer));
    }
    grant_to_copier(&copy);
    return mw_note_status(mw_driver_call(call));
}

CUresult mw_on_peer_copy(struct mw_call *call)
{
    CUdeviceptr destination = call->arguments[0], source = call->arguments[2];

    link_owners(destination, source);
    return mw_note_status(mw_driver_call(call));
}

CUresult mw_on_described_copy(struct mw_call *call)
{
    bool is_2d = call->id == MW_ID_cuMemcpy2DAsync_v2 || call->id == MW_ID_cuMemcpy2DAsync_v2_ptsz;
    size_t source_at = is_2d ? MW_COPY_2D_SOURCE : MW_COPY_3D_SOURCE;
    size_t destination_at = is_2d ? MW_COPY_2D_DESTINATION : MW_COPY_3D_DESTINATION;
    const CUdeviceptr *words = (const CUdeviceptr *)call->arguments[0];

    if (!words)
        return mw_driver_call(call);
    struct copy copy =
        link_owners(words[destination_at / sizeof *words], words[source_at / sizeof *words]);
    grant_to_copier(&copy);
    return mw_note_status(mw_driver_call(call));
}
