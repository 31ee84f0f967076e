// Times an allocation and a free that hit a GPU cache, by one of three routes.
#include "gpu_workload.h"

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cub/util_allocator.cuh>

#include <cstdio>
#include <string>

namespace
{

struct Driver {
    bool allocate(void **block, size_t size)
    {
        CUdeviceptr address = 0;
        CUresult result = cuMemAlloc(&address, size);

        *block = reinterpret_cast<void *>(address);
        return result == CUDA_SUCCESS;
    }
    bool release(void *block)
    {
        return cuMemFree(reinterpret_cast<CUdeviceptr>(block)) == CUDA_SUCCESS;
    }
};

struct Runtime {
    bool allocate(void **block, size_t size)
    {
        return cudaMalloc(block, size) == cudaSuccess;
    }
    bool release(void *block)
    {
        return cudaFree(block) == cudaSuccess;
    }
};

struct Cub {
    // Powers of two up to 1 GiB. The default bins end at 2 MiB, and larger blocks would miss.
    cub::CachingDeviceAllocator cache{2, 9, 30};

    bool allocate(void **block, size_t size)
    {
        return cache.DeviceAllocate(block, size) == cudaSuccess;
    }
    bool release(void *block)
    {
        return cache.DeviceFree(block) == cudaSuccess;
    }
};

} // namespace

int main(int argc, char **argv)
{
    std::string route = argc == 4 ? argv[1] : "";
    auto *chosen = route == "driver"    ? run<Driver>
                   : route == "runtime" ? run<Runtime>
                   : route == "cub"     ? run<Cub>
                                        : nullptr;

    if (!chosen) {
        std::fputs("usage: gpu_pairs driver|runtime|cub BLOCKS OTHER_LIVE_BLOCKS\n", stderr);
        return 2;
    }
    cuInit(0);
    return chosen(argv[2], argv[3]);
}
