/* Peer access. Any two cards can be linked. */
#include "driver.h"

static uint64_t *peer_slot(CUcontext user, uint64_t serial)
{
    for (int i = 0; i < MAX_PEERS; i++)
        if (user->peers[i] == serial)
            return &user->peers[i];
    return NULL;
}

bool peer_enabled(CUcontext user, CUcontext owner)
{
    return peer_slot(user, owner->serial) != NULL;
}

CUresult peer_link(CUcontext user, CUcontext owner)
{
    if (peer_enabled(user, owner))
        return CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
    uint64_t *slot = peer_slot(user, 0);
    if (!slot)
        return CUDA_ERROR_TOO_MANY_PEERS;
    *slot = owner->serial;
    return CUDA_SUCCESS;
}

CUresult cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer)
{
    ENTER(NEEDS_INIT);
    TRY(device_check(device));
    TRY(device_check(peer));
    return ANSWER(can, device != peer);
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE(!flags);
    TRY(context_check(peer));
    CUcontext user = context_top()->owner;
    if (user->device == peer->device)
        return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
    return peer_link(user, peer->owner);
}

CUresult cuCtxDisablePeerAccess(CUcontext peer)
{
    ENTER(NEEDS_CONTEXT);
    TRY(context_check(peer));
    uint64_t *slot = peer_slot(context_top()->owner, peer->owner->serial);
    if (!slot)
        return CUDA_ERROR_PEER_ACCESS_NOT_ENABLED;
    *slot = 0;
    return CUDA_SUCCESS;
}
