/* Asks the GPU for more than it has, through the runtime, and gives up. */
#include <cuda_runtime_api.h>

static int ask_for_too_much(void)
{
    void *block;

    return cudaMalloc(&block, (size_t)1 << 40) != cudaSuccess;
}

int main(void)
{
    return ask_for_too_much();
}
