/* The cache that the suite exists to catch. It never waits, never gives memory back, and knows
 * nothing of contexts, captures or exports. */
#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>

#include "memweir.h"

enum { MOST_BLOCKS = 4096 };

static struct block {
    CUdeviceptr address;
    size_t size;
    bool idle;
} blocks[MOST_BLOCKS];
static int count;
static uint64_t hits;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static CUresult allocate(CUdeviceptr *out, size_t size)
{
    for (int i = 0; i < count; i++) {
        if (!blocks[i].idle || blocks[i].size != size)
            continue;
        blocks[i].idle = false;
        *out = blocks[i].address;
        hits++;
        return CUDA_SUCCESS;
    }
    __typeof__(cuMemAlloc) *real = dlsym(RTLD_NEXT, "cuMemAlloc_v2");
    CUresult status = real(out, size);
    if (status == CUDA_SUCCESS && count < MOST_BLOCKS)
        blocks[count++] = (struct block){*out, size, false};
    return status;
}

CUresult cuMemAlloc(CUdeviceptr *out, size_t size)
{
    pthread_mutex_lock(&lock);
    CUresult status = allocate(out, size);
    pthread_mutex_unlock(&lock);
    return status;
}

CUresult cuMemFree(CUdeviceptr address)
{
    pthread_mutex_lock(&lock);
    for (int i = 0; i < count; i++)
        blocks[i].idle |= blocks[i].address == address;
    pthread_mutex_unlock(&lock);
    return CUDA_SUCCESS;
}

size_t memweir_get_stats(int device, struct memweir_stats *stats, size_t size)
{
    memset(stats, 0, size);
    stats->hits = device == MEMWEIR_ALL_DEVICES ? hits : 0;
    return size;
}
