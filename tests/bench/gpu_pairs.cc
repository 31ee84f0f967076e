// Times an allocation and a free that hit a GPU cache, by one of three routes.
#include "null_driver.h"
#include "timing.h"

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cub/util_allocator.cuh>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

namespace
{

constexpr int batch_pairs = 1024;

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

template <typename Route> struct Workload {
    Route route;
    std::vector<size_t> sizes;
    std::vector<void *> blocks;

    static void batch(void *state)
    {
        auto &self = *static_cast<Workload *>(state);
        bool succeeded = true;

        for (size_t pairs = 0; pairs < batch_pairs; pairs += self.sizes.size()) {
            for (size_t i = 0; i < self.sizes.size(); i++)
                succeeded &= self.route.allocate(&self.blocks[i], self.sizes[i]);
            for (void *block : self.blocks)
                succeeded &= self.route.release(block);
        }
        if (!succeeded)
            std::abort();
    }
};

template <typename Route> void run(int live_blocks)
{
    Workload<Route> workload;

    for (int i = 0; i < live_blocks; i++)
        workload.sizes.push_back(size_t{1024} << (10 + i) % 15);
    workload.blocks.resize(live_blocks);

    time_batches(workload.batch, &workload, ONE_THREAD, WARM_UP_NS);
    unsigned long before = null_driver_allocations();
    double ns = time_batches(workload.batch, &workload, ONE_THREAD, TIMED_NS) / batch_pairs;
    std::printf("{\"ns\": %f, \"driver_allocations\": %lu}\n", ns,
                null_driver_allocations() - before);
}

} // namespace

int main(int argc, char **argv)
{
    std::string route = argc == 3 ? argv[1] : "";
    int live_blocks = argc == 3 ? std::atoi(argv[2]) : 0;
    auto *chosen = route == "driver"    ? run<Driver>
                   : route == "runtime" ? run<Runtime>
                   : route == "cub"     ? run<Cub>
                                        : nullptr;

    if (!chosen || live_blocks <= 0 || batch_pairs % live_blocks != 0) {
        std::fputs("usage: gpu_pairs driver|runtime|cub 1|2|4|...|1024\n", stderr);
        return 2;
    }
    // glibc's locks skip their atomic instructions until a second thread starts, and a real
    // driver always starts some.
    std::thread([] {}).join();
    cuInit(0);
    chosen(live_blocks);
    return 0;
}
