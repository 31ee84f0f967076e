/* A runtime whose memory does not come from cuMemAlloc, and a program that uses it. */
#include <stdlib.h>

int cudaMalloc(void **out, size_t size);
int cudaFree(void *pointer);

#ifdef AS_LIBRARY
int cudaMalloc(void **out, size_t size)
{
    *out = malloc(size);
    return 0;
}

int cudaFree(void *pointer)
{
    free(pointer);
    return 0;
}
#else
int main(void)
{
    void *pointer;

    for (int i = 0; i < 3; i++)
        if (cudaMalloc(&pointer, 100) || cudaFree(pointer))
            return 1;
    return 0;
}
#endif
