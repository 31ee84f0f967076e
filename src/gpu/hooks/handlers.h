/* The handlers that entries.h names. Each makes the real call and returns its status.
 * Only they read a call's arguments: the layers below get values. */
#pragma once

#include "base/devices.h"
#include "gpu/driver/driver.h"

static inline int mw_device_at(CUmemLocation location)
{
    return location.type == CU_MEM_LOCATION_TYPE_DEVICE ? location.id : MW_PINNED_HOST;
}

/* lifecycle.c */
CUresult mw_on_context_create(struct mw_call *call);
CUresult mw_on_primary_retain(struct mw_call *call);
CUresult mw_on_green_context_create(struct mw_call *call);
CUresult mw_on_green_context_destroy(struct mw_call *call);
CUresult mw_on_context_attach(struct mw_call *call);
CUresult mw_on_context_destroy(struct mw_call *call);
CUresult mw_on_context_detach(struct mw_call *call);
CUresult mw_on_primary_release(struct mw_call *call);
CUresult mw_on_primary_reset(struct mw_call *call);

/* capture.c */
CUresult mw_on_begin_capture(struct mw_call *call);
CUresult mw_on_end_capture(struct mw_call *call);
CUresult mw_on_wait_event(struct mw_call *call);

/* sharing.c */
CUresult mw_on_ipc_export(struct mw_call *call);
CUresult mw_on_range_export(struct mw_call *call);
CUresult mw_on_set_attribute(struct mw_call *call);
CUresult mw_on_enable_peer(struct mw_call *call);
CUresult mw_on_copy(struct mw_call *call);
CUresult mw_on_peer_copy(struct mw_call *call);
CUresult mw_on_copy_2d(struct mw_call *call);
CUresult mw_on_copy_3d(struct mw_call *call);
CUresult mw_ipc_open(enum mw_entry_id id, CUdeviceptr *out, const CUipcMemHandle *handle,
                     unsigned flags);

/* work.c */
CUresult mw_on_kernel_launch(struct mw_call *call);
CUresult mw_on_submit(struct mw_call *call);
CUresult mw_on_stream_create(struct mw_call *call);
CUresult mw_on_context_wait(struct mw_call *call);
CUresult mw_on_wait(struct mw_call *call);

/* memory.c */
CUresult mw_retried(struct mw_call *call);
CUresult mw_on_address_reserve(struct mw_call *call);
CUresult mw_on_host_register(struct mw_call *call);
CUresult mw_on_free_async(struct mw_call *call);
CUresult mw_on_managed_alloc(struct mw_call *call);
CUresult mw_on_pool_alloc(struct mw_call *call);
CUresult mw_on_pool_create(struct mw_call *call);
CUresult mw_on_pool_destroy(struct mw_call *call);
/* With the cache and the reserve counted as free, and the limit as the card. */
CUresult mw_memory_info(size_t *available, size_t *total);
CUresult mw_total_memory(size_t *total, int device);

/* arrays.c */
CUresult mw_on_array_create(struct mw_call *call);
CUresult mw_on_array_destroy(struct mw_call *call);

/* physical.c */
CUresult mw_on_physical_alloc(struct mw_call *call);
CUresult mw_on_retain_handle(struct mw_call *call);
CUresult mw_on_physical_release(struct mw_call *call);
CUresult mw_on_map(struct mw_call *call);
CUresult mw_on_unmap(struct mw_call *call);
