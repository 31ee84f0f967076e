/* A libcuda.so.1 with one device and one context, whose calls do nothing. For one thread. */
#include "null_driver.h"

#include <cuda.h>
#include <string.h>

#define CAPACITY ((size_t)80 << 30)
#define PAGE ((size_t)2 << 20)

static char context;
static unsigned long allocations;
static CUdeviceptr next_small = (CUdeviceptr)1 << 45, next_large = (CUdeviceptr)1 << 46;

unsigned long null_driver_allocations(void)
{
    return allocations;
}

CUresult cuInit(unsigned flags)
{
    (void)flags;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *current)
{
    *current = (CUcontext)&context;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    *device = 0;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext pushed)
{
    (void)pushed;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext *popped)
{
    return popped ? cuCtxGetCurrent(popped) : CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    *mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem_v2(size_t *total, CUdevice device)
{
    (void)device;
    *total = CAPACITY;
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void)
{
    return CUDA_SUCCESS;
}

CUresult cuMemGetInfo_v2(size_t *available, size_t *total)
{
    *available = *total = CAPACITY;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc_v2(CUdeviceptr *pointer, size_t size)
{
    /* Small blocks share pages, as the real driver's do. */
    size_t grain = size <= PAGE / 2 ? 512 : PAGE;
    CUdeviceptr *next = size <= PAGE / 2 ? &next_small : &next_large;

    allocations++;
    if (*next % PAGE + size > PAGE)
        *next = (*next + PAGE - 1) / PAGE * PAGE;
    *pointer = *next;
    *next += (size + grain - 1) / grain * grain;
    return CUDA_SUCCESS;
}

CUresult cuMemFree_v2(CUdeviceptr pointer)
{
    (void)pointer;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    (void)device;
    *value = attribute == CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED;
    return CUDA_SUCCESS;
}

CUresult cuMemGetAllocationGranularity(size_t *size, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags option)
{
    (void)properties, (void)option;
    *size = PAGE;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr *start, size_t size, size_t alignment, CUdeviceptr hint,
                             unsigned long long flags)
{
    (void)size, (void)alignment, (void)hint, (void)flags;
    *start = (CUdeviceptr)1 << 44;
    return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                     const CUmemAllocationProp *properties, unsigned long long flags)
{
    (void)size, (void)properties, (void)flags;
    *handle = ++allocations;
    return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    (void)handle;
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    (void)address, (void)size, (void)offset, (void)handle, (void)flags;
    return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size)
{
    (void)address, (void)size;
    return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc *grants,
                        size_t count)
{
    (void)address, (void)size, (void)grants, (void)count;
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress_v2(const char *name, void **function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *status)
{
    static const struct {
        const char *name;
        void *function;
    } table[] = {
        {"cuInit", (void *)cuInit},
        {"cuCtxGetCurrent", (void *)cuCtxGetCurrent},
        {"cuCtxGetDevice", (void *)cuCtxGetDevice},
        {"cuCtxSynchronize", (void *)cuCtxSynchronize},
        {"cuMemGetInfo", (void *)cuMemGetInfo_v2},
        {"cuMemAlloc", (void *)cuMemAlloc_v2},
        {"cuMemFree", (void *)cuMemFree_v2},
    };

    (void)version;
    (void)flags;
    *function = NULL;
    for (size_t i = 0; i < sizeof table / sizeof *table; i++) {
        if (strcmp(name, table[i].name) == 0)
            *function = table[i].function;
    }
    if (status)
        *status = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
}
