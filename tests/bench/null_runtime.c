/* A libcudart whose calls do nothing, except that memory comes from the driver. It finds the
 * driver as NVIDIA's does, through dlsym and cuGetProcAddress. */
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

static __typeof__(cuMemAlloc_v2) *driver_allocate;
static __typeof__(cuMemFree_v2) *driver_free;

static void load_driver(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    __typeof__(cuGetProcAddress_v2) *look_up = driver ? dlsym(driver, "cuGetProcAddress_v2") : NULL;

    if (!look_up)
        abort();
    look_up("cuMemAlloc", (void **)&driver_allocate, CUDA_VERSION, 0, NULL);
    look_up("cuMemFree", (void **)&driver_free, CUDA_VERSION, 0, NULL);
    if (!driver_allocate || !driver_free)
        abort();
}

cudaError_t cudaMalloc(void **pointer, size_t size)
{
    CUdeviceptr address = 0;

    if (!driver_allocate)
        load_driver();
    CUresult result = driver_allocate(&address, size);
    *pointer = (void *)(uintptr_t)address;
    return result == CUDA_SUCCESS ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t cudaFree(void *pointer)
{
    if (!driver_free)
        load_driver();
    return driver_free((uintptr_t)pointer) == CUDA_SUCCESS ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaGetDevice(int *device)
{
    *device = 0;
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int device)
{
    (void)device;
    return cudaSuccess;
}

cudaError_t cudaGetLastError(void)
{
    return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags)
{
    (void)flags;
    *event = NULL;
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    (void)event;
    (void)stream;
    return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event)
{
    (void)event;
    return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    (void)event;
    return cudaSuccess;
}

/* PyTorch's allocator needs the rest as it starts. */

cudaError_t cudaGetDeviceCount(int *count)
{
    *count = 1;
    return cudaSuccess;
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest)
{
    *least = *greatest = 0;
    return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *status)
{
    (void)stream;
    *status = cudaStreamCaptureStatusNone;
    return cudaSuccess;
}

/* CUDA 12's name. Its structure is not the one in these headers, and no field of it matters. */
cudaError_t cudaGetDeviceProperties_v2(void *properties, int device);
cudaError_t cudaGetDeviceProperties_v2(void *properties, int device)
{
    (void)properties;
    (void)device;
    return cudaSuccess;
}
