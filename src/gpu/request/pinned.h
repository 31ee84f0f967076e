/* Pinned host memory, cached by context and flags. */
#pragma once

#include "gpu/driver/driver.h"

CUresult mw_pinned_alloc(void **out, size_t size);
CUresult mw_pinned_alloc_with_flags(void **out, size_t size, unsigned flags);
CUresult mw_pinned_free(void *pointer);
