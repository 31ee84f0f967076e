/* A library whose constructor uses the GPU. Before glibc 2.34 it runs ahead of memweir's. */
#include "../process/programs/gpu.h"

__attribute__((constructor)) static void allocate_early(void)
{
    use_device(0);
    for (int i = 0; i < 10; i++)
        OK(cuMemFree(allocate(MiB)));
}
