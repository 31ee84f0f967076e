/* A stand-in for libcudart, over the simulated driver. Kernels do nothing; all else is forwarded.
 *
 * It needs only the driver's headers: handles, flags, attributes and the error codes in use have
 * the same values in both APIs. RUNTIME_VERSION, from the build, selects the ABI. */
#ifndef SIM_RUNTIME_H
#define SIM_RUNTIME_H

#include <cuda.h>
#include <cudaTypedefs.h>
#include <stdbool.h>

#include "export.h"

typedef int cudaError_t;
enum {
    cudaSuccess = 0,
    cudaErrorInvalidValue = 1,
    cudaErrorInvalidMemcpyDirection = 21,
    cudaErrorInsufficientDriver = 35,
    cudaErrorCallRequiresNewerDriver = 36,
    cudaErrorMissingConfiguration = 52,
    cudaErrorInvalidDevice = 101,
    cudaErrorNotReady = 600,
    cudaErrorNotSupported = 801,
};

/* Base name and ABI version. */
#define DRIVER_CALLS(X)                         \
    X(cuGetProcAddress, 12000)                  \
    X(cuInit, 2000)                             \
    X(cuDriverGetVersion, 2020)                 \
    X(cuDeviceGetCount, 2000)                   \
    X(cuDeviceGetName, 2000)                    \
    X(cuDeviceGetUuid, 11040)                   \
    X(cuDeviceTotalMem, 3020)                   \
    X(cuDeviceGetAttribute, 2000)               \
    X(cuDeviceGetPCIBusId, 4010)                \
    X(cuDeviceCanAccessPeer, 4000)              \
    X(cuDeviceGetDefaultMemPool, 11020)         \
    X(cuDevicePrimaryCtxRetain, 7000)           \
    X(cuDevicePrimaryCtxRelease, 11000)         \
    X(cuDevicePrimaryCtxReset, 11000)           \
    X(cuDevicePrimaryCtxGetState, 7000)         \
    X(cuCtxGetCurrent, 4000)                    \
    X(cuCtxSetCurrent, 4000)                    \
    X(cuCtxGetDevice, 2000)                     \
    X(cuCtxSynchronize, 2000)                   \
    X(cuCtxGetStreamPriorityRange, 5050)        \
    X(cuCtxEnablePeerAccess, 4000)              \
    X(cuCtxDisablePeerAccess, 4000)             \
    X(cuMemAlloc, 3020)                         \
    X(cuMemAllocPitch, 3020)                    \
    X(cuMemAllocManaged, 6000)                  \
    X(cuMemFree, 3020)                          \
    X(cuMemGetInfo, 3020)                       \
    X(cuMemHostAlloc, 2020)                     \
    X(cuMemFreeHost, 2000)                      \
    X(cuMemHostRegister, 6050)                  \
    X(cuMemHostUnregister, 4000)                \
    X(cuMemHostGetDevicePointer, 3020)          \
    X(cuMemAllocAsync, 11020)                   \
    X(cuMemFreeAsync, 11020)                    \
    X(cuMemPoolTrimTo, 11020)                   \
    X(cuMemPoolGetAttribute, 11020)             \
    X(cuMemPoolSetAttribute, 11020)             \
    X(cuMemPoolSetAccess, 11020)                \
    X(cuPointerGetAttribute, 4000)              \
    X(cuIpcGetMemHandle, 4010)                  \
    X(cuIpcOpenMemHandle, 11000)                \
    X(cuIpcCloseMemHandle, 4010)                \
    X(cuIpcGetEventHandle, 4010)                \
    X(cuIpcOpenEventHandle, 4010)               \
    X(cuMemcpy, 4000)                           \
    X(cuMemcpyAsync, 4000)                      \
    X(cuMemsetD8, 3020)                         \
    X(cuMemsetD8Async, 3020)                    \
    X(cuStreamCreate, 2000)                     \
    X(cuStreamCreateWithPriority, 5050)         \
    X(cuStreamDestroy, 4000)                    \
    X(cuStreamSynchronize, 2000)                \
    X(cuStreamQuery, 2000)                      \
    X(cuStreamGetPriority, 5050)                \
    X(cuStreamGetFlags, 5050)                   \
    X(cuStreamWaitEvent, 3020)                  \
    X(cuStreamBeginCapture, 10010)              \
    X(cuStreamEndCapture, 10000)                \
    X(cuStreamIsCapturing, 10000)               \
    X(cuStreamGetCaptureInfo, 12030)            \
    X(cuThreadExchangeStreamCaptureMode, 10010) \
    X(cuEventCreate, 2000)                      \
    X(cuEventDestroy, 4000)                     \
    X(cuEventRecord, 2000)                      \
    X(cuEventRecordWithFlags, 11010)            \
    X(cuEventQuery, 2000)                       \
    X(cuEventSynchronize, 2000)                 \
    X(cuEventElapsedTime, 2000)                 \
    X(cuGraphInstantiateWithFlags, 11040)       \
    X(cuGraphGetNodes, 10000)                   \
    X(cuGraphLaunch, 10000)                     \
    X(cuGraphExecDestroy, 10000)                \
    X(cuGraphDestroy, 10000)                    \
    X(cuLaunchHostFunc, 10000)                  \
    X(cuLaunchKernel, 4000)

/* Written once, by load_driver(). A call that the driver lacks stays NULL. */
extern struct driver {
#define MEMBER(name, version) PFN_##name##_v##version name;
    DRIVER_CALLS(MEMBER)
#undef MEMBER
    int (*claim)(CUdeviceptr ptr, size_t size);
    CUfunction empty_kernel;
} driver;

/* Three depths of start-up; each includes those before it. */
cudaError_t load_driver(void);
cudaError_t start_driver(void);
cudaError_t bind_context(void);

/* Keeps a failure as the thread's last error, and returns it. */
cudaError_t remember(cudaError_t error);

#define TRY(name, ...) \
    (driver.name ? (cudaError_t)driver.name(__VA_ARGS__) : cudaErrorCallRequiresNewerDriver)
#define AFTER(start, name, ...) remember(start() ?: TRY(name, __VA_ARGS__))
#define IN_CONTEXT(name, ...) AFTER(bind_context, name, __VA_ARGS__)

/* Defines a runtime function that is one driver call in the thread's context. */
#define FORWARD(function, parameters, name, ...) \
    EXPORT cudaError_t function parameters       \
    {                                            \
        return IN_CONTEXT(name, __VA_ARGS__);    \
    }

#endif
