// Times an allocation and its free by cudaMalloc, cudaMallocAsync and CUB. The runner compares
// cudaMalloc under memweir with all three without it.
#include <algorithm>
#include <cub/util_allocator.cuh>
#include <vector>

#include "runtime.h"

namespace
{

struct workload {
    const char *name;
    size_t size;
    bool writes; // queues a small write between the allocation and the free
};

const workload workloads[] = {
    {"4KiB", 4 << 10, false},
    {"1MiB", 1 << 20, false},
    {"64MiB", 64 << 20, false},
    {"1MiB+write", 1 << 20, true},
};

cudaStream_t stream;

// Prints the median of the batches that fit in 60 ms. Each ends when its work is done.
template <class Allocate, class Free>
void measure(const workload &load, const char *contender, Allocate allocate, Free release)
{
    enum { PAIRS = 64 };
    auto batch = [&] {
        double start = now_ns();
        for (int pair = 0; pair < PAIRS; pair++) {
            void *block;
            OK(allocate(&block, load.size));
            if (load.writes)
                OK(cudaMemsetAsync(block, 1, 4096, stream));
            OK(release(block));
        }
        OK(cudaStreamSynchronize(stream));
        return (now_ns() - start) / PAIRS;
    };
    std::vector<double> times;

    batch();
    for (double start = now_ns(); times.size() < 3 || now_ns() - start < 60e6;)
        times.push_back(batch());
    std::sort(times.begin(), times.end());
    SAY("time %s %s %.1f", load.name, contender, times[times.size() / 2]);
}

// By default a pool returns its memory at each synchronisation, which would be unfair to it.
bool prepare_pool()
{
    int supported = 0;
    cudaMemPool_t pool;
    uint64_t keep_all = UINT64_MAX;

    OK(cudaDeviceGetAttribute(&supported, cudaDevAttrMemoryPoolsSupported, 0));
    if (!supported)
        return false;
    OK(cudaDeviceGetDefaultMemPool(&pool, 0));
    OK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_all));
    return true;
}

} // namespace

int main()
{
    need_runtime(cudaFree(nullptr));
    OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    bool has_pool = prepare_pool();
    // Bins of 512 bytes to 1 GiB. CUB's default ones end at 2 MiB.
    cub::CachingDeviceAllocator cache(2, 9, 30);

    for (const workload &load : workloads) {
        measure(load, "cudaMalloc", cudaMalloc, cudaFree);
        if (has_pool)
            measure(
                load, "cudaMallocAsync",
                [](void **out, size_t size) { return cudaMallocAsync(out, size, stream); },
                [](void *block) { return cudaFreeAsync(block, stream); });
        measure(
            load, "CUB",
            [&](void **out, size_t size) { return cache.DeviceAllocate(out, size, stream); },
            [&](void *block) { return cache.DeviceFree(block); });
    }
    report_hits();
}
