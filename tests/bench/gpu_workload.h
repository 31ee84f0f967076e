// Times allocations and frees that hit a GPU cache. A Route has allocate() and release().
#ifndef BENCH_GPU_WORKLOAD_H
#define BENCH_GPU_WORKLOAD_H

#include "null_driver.h"
#include "timing.h"

#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

constexpr int batch_pairs = 1024;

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

// The arguments are how many blocks take turns, and how many others stay live meanwhile.
template <typename Route> int run(const char *blocks_argument, const char *others_argument)
{
    long block_count = std::strtol(blocks_argument, nullptr, 10);

    if (block_count <= 0 || batch_pairs % block_count != 0) {
        std::fputs("the number of blocks must be 1, 2, 4, ... or 1024\n", stderr);
        return 2;
    }
    // glibc's locks skip their atomic instructions until a second thread starts, and a real
    // driver always starts some.
    std::thread([] {}).join();

    // Never destroyed: freeing a million blocks would only take time.
    static auto &workload = *new Workload<Route>;
    for (long others = std::strtol(others_argument, nullptr, 10); others > 0; others--) {
        void *block = nullptr;
        if (!workload.route.allocate(&block, 512))
            std::abort();
    }
    for (int i = 0; i < block_count; i++)
        workload.sizes.push_back(size_t{1024} << (10 + i) % 15);
    workload.blocks.resize(block_count);

    time_batches(workload.batch, &workload, ONE_THREAD, WARM_UP_NS);
    unsigned long before = null_driver_allocations();
    double ns = time_batches(workload.batch, &workload, ONE_THREAD, TIMED_NS) / batch_pairs;
    std::printf("{\"ns\": %f, \"driver_allocations\": %lu}\n", ns,
                null_driver_allocations() - before);
    return 0;
}

#endif
