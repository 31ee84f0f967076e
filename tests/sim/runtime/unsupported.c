/* PyTorch cannot load without these names. The simulated programs have no use for them. */
#include "runtime.h"

#define UNSUPPORTED(name)                       \
    EXPORT cudaError_t name(void)               \
    {                                           \
        return remember(cudaErrorNotSupported); \
    }

UNSUPPORTED(cudaGetSymbolAddress)
UNSUPPORTED(cudaGraphDebugDotPrint)
UNSUPPORTED(cudaGraphNodeGetDependencies)
UNSUPPORTED(cudaMemcpy2DAsync)
UNSUPPORTED(cudaMemcpyToSymbol)
UNSUPPORTED(cudaProfilerStart)
UNSUPPORTED(cudaProfilerStop)
UNSUPPORTED(cudaStreamAddCallback)
