/* cudaMalloc and cudaFree. They only forward: the runtime then calls the driver, where the arena
 * is. A process may hold several runtimes, and each caller must reach its own. */
#pragma once

#include <stddef.h>

int mw_runtime_malloc(void **out, size_t size, const void *caller);
int mw_runtime_free(void *pointer, const void *caller);

/* A library has been unloaded, so what was learned about callers may be stale. */
void mw_runtime_forget_callers(void);
