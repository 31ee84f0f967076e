/* A module that is linked to one of the stand-in runtimes. */
#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include "check.h"

void use_runtime(void);

void use_runtime(void)
{
    void *pointer;

    OK(cudaMalloc(&pointer, MiB));
    CHECK(!dlopen("no-such-library.so", RTLD_NOW));
    OK(cudaFree(pointer));
    CHECK(dlerror());

    /* The last error is kept by the runtime, so it shows which one was called. */
    EQUAL(cudaMalloc(&pointer, (size_t)1 << 50), cudaErrorMemoryAllocation);
    EQUAL(cudaGetLastError(), cudaErrorMemoryAllocation);
    EQUAL(cudaFree(pointer), cudaErrorInvalidValue);
    EQUAL(cudaGetLastError(), cudaErrorInvalidValue);
}
