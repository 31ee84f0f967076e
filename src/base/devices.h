/* How GPUs are numbered. */
#pragma once

#include <memweir.h>

/* Records hold this many, and so it cannot change. */
enum { MW_MOST_DEVICES = 16 };

/* In place of a device ordinal. */
enum {
    MW_EVERY_DEVICE = MEMWEIR_ALL_DEVICES,
    MW_PINNED_HOST = MEMWEIR_PINNED_HOST,
    MW_CURRENT_DEVICE = -100,
};
