// Compiled to PTX, which the driver compiles for the card at hand.
#include "job.h"

static __device__ uint64_t nanoseconds()
{
    uint64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now) : : "memory");
    return now;
}

// The delay keeps the work pending while the host frees and allocates. No kernel waits for anything
// but the clock, so none can hang the card.
extern "C" __global__ void sim_work(job work, uint64_t delay_ns)
{
    for (uint64_t start = nanoseconds(); nanoseconds() - start < delay_ns;)
        continue;
    auto *dst = reinterpret_cast<uint8_t *>(work.dst);
    auto *src = reinterpret_cast<const uint8_t *>(work.src);
    for (uint64_t at = blockIdx.x * blockDim.x + threadIdx.x; at < work.size;
         at += gridDim.x * blockDim.x)
        dst[at] = work.op == JOB_COPY ? src[at] : uint8_t(work.value);
}

// A fill whose frame outgrows the default stack, so that its first launch takes card memory.
extern "C" __global__ void deep_fill(job work, uint64_t)
{
    volatile uint8_t frame[8192];
    for (unsigned at = 0; at < sizeof frame; at++)
        frame[at] = uint8_t(work.value);
    for (uint64_t at = blockIdx.x * blockDim.x + threadIdx.x; at < work.size;
         at += gridDim.x * blockDim.x)
        reinterpret_cast<uint8_t *>(work.dst)[at] = frame[at % sizeof frame];
}
