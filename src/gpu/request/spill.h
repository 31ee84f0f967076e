/* --spill: device allocations that are served from pinned host memory, which the GPU can map. */
#pragma once

#include "gpu/card/card.h"

/* The context is current. */
bool mw_spill_alloc(struct mw_context *context, CUdeviceptr *out, size_t size);

bool mw_is_spilled(CUdeviceptr pointer);

/* Both block the caller. The stream is not capturing. */
CUresult mw_spill_free(CUdeviceptr pointer);
CUresult mw_spill_free_after(CUdeviceptr pointer, CUstream stream);

/* After a call that may have ended the context: forgets the blocks that went with it. */
void mw_spill_forget(const struct mw_context *context);
