/* glibc's malloc interface, past the thread cache's inline paths. Each function leaves errno alone
 * unless it fails. Call them only when mw_host_stands_aside() is false. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

void *mw_host_malloc(size_t size, const void *caller);
void *mw_host_calloc(size_t count, size_t size, const void *caller);
void *mw_host_realloc(void *block, size_t size, const void *caller);
void *mw_host_memalign(size_t alignment, size_t size, const void *caller);
void mw_host_free(void *block, const void *caller);
size_t mw_host_usable_size(void *block);

/* A block from jemalloc itself, with the flags of mallocx. */
void *mw_host_mallocx(size_t size, int flags);
