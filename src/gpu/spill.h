/* --spill: device allocations that are served from pinned host memory, which the GPU can map. */
#pragma once

#include "gpu/account.h"

/* The context is current. */
bool mw_spill_alloc(struct mw_context *context, CUdeviceptr *out, size_t size);

/* Frees the block and sets `*status`, if it is a spilled one. */
bool mw_spill_free(CUdeviceptr pointer, CUresult *status);

/* Spilled blocks end with their context. */
void mw_spill_forget(const struct mw_context *context);
