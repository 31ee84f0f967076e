/* The arenas of a context, and their totals. */
#pragma once

#include "base/devices.h"
#include "gpu/context/context.h"

static inline struct mw_arena *mw_device_arena(const struct mw_context *context)
{
    return atomic_load_explicit(&context->arenas.slots[0].arena, memory_order_relaxed);
}

/* These three cover both arenas. */
struct mw_arena_stats mw_device_stats(const struct mw_context *context);
void mw_device_each(const struct mw_context *context, mw_block_visitor *visit, void *data);
bool mw_device_is_settling(const struct mw_context *context);

/* For MW_DEBUG_WALK. A walk visits every block, so after the first few most are left out. */
const char *mw_device_verify(const struct mw_context *context);

/* The context's arena number `slot`, if it exists and holds memory of that device. */
struct mw_arena *mw_arena_on(const struct mw_context *context, int slot, int device);

/* Totals over a device's contexts, past and present. Also takes MW_EVERY_DEVICE or
 * MW_PINNED_HOST. */
struct mw_arena_stats mw_gpu_stats(int device);

/* The context whose packed range has the address, in a block or not. NULL if there is none. */
struct mw_context *mw_packed_owner(CUdeviceptr pointer);

/* These return the arena that stands, which is an earlier one if another thread came first. A
 * packed arena of NULL says that none can be had. */
struct mw_arena *mw_arena_install(struct mw_arena_slot *slot, struct mw_arena *arena);
struct mw_packed *mw_packed_install(struct mw_context *context, struct mw_packed *arena);
