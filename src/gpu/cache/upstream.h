/* The driver, as the arenas see it. The owner is a struct mw_arena_slot. */
#pragma once

#include "arena/arena.h"

extern const struct mw_upstream mw_device_upstream, mw_ordered_upstream, mw_pinned_upstream;

/* The pinned kind of cuMemAllocHost. The kinds below it are cuMemHostAlloc's flags. */
enum { MW_PLAIN_PINNED = 8 };

/* The driver's own allocation of pinned memory of that kind. */
int mw_pinned_alloc_really(unsigned kind, void **out, size_t size);
