// Times a hit in PyTorch's own CUDA allocator, libc10_cuda.so from the installed wheel.
#include "gpu_workload.h"

#include <c10/cuda/CUDACachingAllocator.h>

namespace
{

namespace allocator = c10::cuda::CUDACachingAllocator;

// Its cheapest way in: a tensor's allocation also builds a DataPtr.
struct C10 {
    bool allocate(void **block, size_t size)
    {
        *block = allocator::raw_alloc(size);
        return true;
    }
    bool release(void *block)
    {
        allocator::raw_delete(block);
        return true;
    }
};

} // namespace

int main(int argc, char **argv)
{
    if (argc != 3) {
        std::fputs("usage: c10_pairs BLOCKS OTHER_LIVE_BLOCKS\n", stderr);
        return 2;
    }
    allocator::init(1);
    return run<C10>(argv[1], argv[2]);
}
