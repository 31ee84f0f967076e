// An ordinary CUDA program. It prints the result of each call.
#include <cstdio>

__global__ void fill(int *numbers)
{
    numbers[threadIdx.x] = threadIdx.x;
}

int main()
{
    int *numbers = nullptr;
    cudaError_t error = cudaMalloc(&numbers, 32 * sizeof *numbers);

    printf("cudaMalloc: %s\n", cudaGetErrorName(error));
    if (error == cudaSuccess)
        fill<<<1, 32>>>(numbers);
    printf("cudaGetLastError: %s\n", cudaGetErrorName(cudaGetLastError()));
    printf("cudaFree: %s\n", cudaGetErrorName(cudaFree(numbers)));
    return error;
}
