/* Does what each line of its input says, and answers with a line. Sizes are in MiB. */
#include <signal.h>
#include <stdbool.h>
#include <unistd.h>

#include "gpu.h"

enum kind { PLAIN, PITCHED, MANAGED, POOLED, PHYSICAL, ARRAY };
static const char *const kinds[] = {"alloc", "pitched", "managed", "pooled", "physical", "array"};

static struct block {
    enum kind kind;
    CUdeviceptr pointer;
    CUarray array;
    size_t size;
} blocks[4096];
static size_t count;
static int device;

static CUresult take(enum kind kind, size_t size)
{
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location = {CU_MEM_LOCATION_TYPE_DEVICE, device}};
    CUDA_ARRAY_DESCRIPTOR shape = {16384, size / (16384 * sizeof(float)), CU_AD_FORMAT_FLOAT, 1};
    struct block *block = &blocks[count];
    CUresult status;

    *block = (struct block){.kind = kind, .size = size};
    if (kind == PLAIN)
        status = cuMemAlloc(&block->pointer, size);
    else if (kind == PITCHED)
        status = cuMemAllocPitch(&block->pointer, &(size_t){0}, MiB - 100, size / MiB, 4);
    else if (kind == MANAGED)
        status = cuMemAllocManaged(&block->pointer, size, CU_MEM_ATTACH_GLOBAL);
    else if (kind == POOLED)
        status = cuMemAllocAsync(&block->pointer, size, NULL);
    else if (kind == PHYSICAL)
        status = cuMemCreate(&block->pointer, size, &properties, 0);
    else
        status = cuArrayCreate(&block->array, &shape);
    count += status == CUDA_SUCCESS;
    return status;
}

static CUresult give_back(void)
{
    const struct block *block = &blocks[--count];

    if (block->kind == ARRAY)
        return cuArrayDestroy(block->array);
    if (block->kind == POOLED)
        return cuMemFreeAsync(block->pointer, NULL) | cuCtxSynchronize();
    return block->kind == PHYSICAL ? cuMemRelease(block->pointer) : cuMemFree(block->pointer);
}

/* Writes the end of the newest block with a kernel, reads it back, and leaves another pending. */
static long use(void)
{
    CUdeviceptr last = blocks[count - 1].pointer + blocks[count - 1].size - 1;
    unsigned char seen = 0;

    launch_fill(NULL, last, 1, 42);
    OK(cuMemcpyDtoH(&seen, last, 1));
    launch_fill(NULL, last, 1, 0);
    return seen;
}

/* Takes and frees 19 GiB beside the first block, in sizes that change. Returns the steps that it
 * completed. */
static long swing(long steps)
{
    unsigned seed = 1;

    for (long step = 0; step < steps; step++) {
        for (size_t left = 19 * GiB, size; left; left -= size) {
            size = (size_t)(200 + rand_r(&seed) % 3000) * MiB + (size_t)(rand_r(&seed) % 999) * KiB;
            size = size < left ? size : left;
            if (take(PLAIN, size) != CUDA_SUCCESS)
                return step;
            sim_claim(blocks[count - 1].pointer, size);
            launch_fill(NULL, blocks[count - 1].pointer, 1, 1);
        }
        while (count > 1)
            OK(give_back());
        usleep(100);
    }
    return steps;
}

/* Takes all that is free, again and again, until it is killed. */
static void grab(void)
{
    CUdeviceptr pointer;

    for (bool has_answered = false;; has_answered = true) {
        for (size_t size = 16 * GiB; size >= 2 * MiB;)
            if (cuMemAlloc(&pointer, size) != CUDA_SUCCESS)
                size /= 2;
        if (!has_answered)
            puts("0");
    }
}

static long memory(const char *which)
{
    size_t available, total, card;

    OK(cuMemGetInfo(&available, &total));
    OK(cuDeviceTotalMem(&card, device));
    EQUAL(card, total);
    return (long)((strcmp(which, "total") == 0 ? total : available) / MiB);
}

static void ignore(int number)
{
    (void)number;
}

static long obey(const char *verb, long number)
{
    for (enum kind kind = PLAIN; kind <= ARRAY; kind++)
        if (strcmp(verb, kinds[kind]) == 0)
            return take(kind, (size_t)number * MiB);
    if (strcmp(verb, "device") == 0)
        return !use_device(device = (int)number);
    if (strcmp(verb, "free") == 0)
        return give_back();
    if (strcmp(verb, "total") == 0 || strcmp(verb, "available") == 0)
        return memory(verb);
    if (strcmp(verb, "used") == 0)
        return (long)(sim_used((int)number) / MiB);
    if (strcmp(verb, "peak") == 0)
        return (long)(sim_peak((int)number) / MiB);
    if (strcmp(verb, "pinned") == 0)
        return (long)sim_host_allocations();
    if (strcmp(verb, "pending") == 0)
        return (long)sim_pending();
    if (strcmp(verb, "use") == 0)
        return use();
    if (strcmp(verb, "reset") == 0)
        return cuDevicePrimaryCtxReset(device) | !use_device(device);
    if (strcmp(verb, "swing") == 0)
        return swing(number);
    if (strcmp(verb, "handle") == 0)
        return signal((int)number, ignore) == SIG_ERR;
    CHECK(strcmp(verb, "grab") == 0);
    grab();
    return 0;
}

int main(void)
{
    OK(setvbuf(stdout, NULL, _IOLBF, 0));
    for (char line[64]; fgets(line, sizeof line, stdin);) {
        char *rest = line + strcspn(line, " \n");
        long number = strtol(rest, NULL, 10);
        *rest = '\0';
        printf("%ld\n", obey(line, number));
    }
    return 0;
}
