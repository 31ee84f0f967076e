/* The handlers that entries.h names. Each makes the real call and returns its status.
 * Only they read a call's arguments: the layers below get values. */
#pragma once

#include "base/devices.h"
#include "gpu/driver/driver.h"

static inline int mw_device_at(CUmemLocation location)
{
    return location.type == CU_MEM_LOCATION_TYPE_DEVICE ? location.id : MW_PINNED_HOST;
}

#define MW_CALLED(symbol)
#define MW_TYPED(...)
#define MW_WORDS(symbol, base, since, arity, handler) CUresult handler(struct mw_call *call);
#include "gpu/driver/entries.h"

CUresult mw_ipc_open(enum mw_entry_id id, CUdeviceptr *out, const CUipcMemHandle *handle,
                     unsigned flags);

/* With the cache and the reserve counted as free, and the limit as the card. */
CUresult mw_memory_info(size_t *available, size_t *total);
CUresult mw_total_memory(size_t *total, int device);
