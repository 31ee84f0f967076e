/* glibc's malloc interface, over jemalloc. */
#pragma once

#include <stddef.h>

#include "base/text.h"

void mw_host_start(void);
void mw_host_describe_stats(struct mw_text *text);

void *mw_host_malloc(size_t size);
void *mw_host_calloc(size_t count, size_t size);
void *mw_host_realloc(void *block, size_t size);
void *mw_host_memalign(size_t alignment, size_t size);
void mw_host_free(void *block);
size_t mw_host_usable_size(void *block);
