/* jemalloc's own interface, for the programs that are linked to it. */
#pragma once

#include <stddef.h>

/* Call first in each of its functions but the two that free. */
void mw_extended_begin(void);

void *mw_extended_rallocx(void *block, size_t size, int flags, const void *caller);
size_t mw_extended_xallocx(void *block, size_t size, size_t extra, int flags);
void mw_extended_dallocx(void *block, int flags, const void *caller);
