// For the programs that use NVIDIA's runtime.
#ifndef RUNTIME_H
#define RUNTIME_H

#include <cuda_runtime_api.h>

#include "report.h"

#define OK(call)                                                     \
    do {                                                             \
        cudaError_t status = (call);                                 \
        if (status != cudaSuccess)                                   \
            FAIL("%s returned %s", #call, cudaGetErrorName(status)); \
    } while (0)

// Skips the case where this runtime or its code does not suit the driver or the card.
static inline void need_runtime(cudaError_t first_call)
{
    if (first_call == cudaErrorInsufficientDriver || first_call == cudaErrorNoDevice ||
        first_call == cudaErrorUnsupportedPtxVersion ||
        first_call == cudaErrorNoKernelImageForDevice)
        SKIP("CUDA %d.%d cannot run here: %s", CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10,
             cudaGetErrorName(first_call));
    OK(first_call);
}

#endif
