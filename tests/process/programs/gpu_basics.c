/* Correct programs, linked to the driver. Each must pass with and without memweir. */
#include <errno.h>
#include <pthread.h>

#include "gpu.h"

static void churn(void)
{
    use_device(0);
    for (int i = 0; i < 10; i++) {
        CUdeviceptr pointer = allocate(MiB);
        launch_fill(NULL, pointer, MiB, i);
        OK(cuMemFree(pointer));
    }
}

static void bad_calls_get_the_drivers_codes(void)
{
    CUdeviceptr pointer;
    char host;

    EQUAL(cuMemAlloc(&pointer, 1), CUDA_ERROR_NOT_INITIALIZED);
    OK(cuInit(0));
    EQUAL(cuMemAlloc(&pointer, 1), CUDA_ERROR_INVALID_CONTEXT);
    use_device(0);
    OK(cuMemFree(allocate(1)));
    EQUAL(cuMemAlloc(&pointer, 0), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuMemAlloc(NULL, 1), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuMemAlloc(&pointer, SIZE_MAX), CUDA_ERROR_OUT_OF_MEMORY);
    EQUAL(cuMemAlloc(&pointer, SIZE_MAX - MiB), CUDA_ERROR_OUT_OF_MEMORY);
    EQUAL(cuMemAlloc(&pointer, 100 * GiB), CUDA_ERROR_OUT_OF_MEMORY);
    OK(cuMemFree(0));
    EQUAL(cuMemFree((CUdeviceptr)&host), CUDA_ERROR_INVALID_VALUE);
    pointer = allocate(4 * KiB);
    EQUAL(cuMemFree(pointer + 512), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemFree(pointer));
    EQUAL(cuMemFree(pointer), CUDA_ERROR_INVALID_VALUE);
    CHECK(allocate(4 * KiB) != allocate(4 * KiB));
}

static void each_context_gets_its_own_blocks(void)
{
    for (int round = 0; round < 4; round++) {
        CUcontext context = use_device(round % 2), owner;
        CUdeviceptr pointer = allocate(MiB);
        OK(cuPointerGetAttribute(&owner, CU_POINTER_ATTRIBUTE_CONTEXT, pointer));
        CHECK(owner == context);
        OK(cuMemFree(pointer));
    }
}

static void the_whole_card_can_be_had_after_frees(void)
{
    CUdeviceptr pointers[100];
    size_t available, total;

    use_device(0);
    for (int i = 0; i < 100; i++)
        pointers[i] = allocate(i % 2 ? 3 * MiB : 100 * KiB);
    for (int i = 0; i < 100; i++)
        OK(cuMemFree(pointers[i]));
    OK(cuMemGetInfo(&available, &total));
    EQUAL(available, total);
    allocate(total);
}

static void errno_is_left_alone(void)
{
    CUdeviceptr pointer;

    use_device(0);
    for (int i = 0; i < 2; i++) {
        errno = EDOM;
        OK(cuMemAlloc(&pointer, MiB));
        OK(cuMemFree(pointer));
        EQUAL(errno, EDOM);
    }
}

static void *fill_and_read_back(void *number)
{
    int value = (int)(intptr_t)number;

    use_device(value % 2);
    for (size_t i = 0; i < 1000; i++) {
        size_t size = 1 + i * 7919 % 5 * KiB;
        CUdeviceptr pointer = allocate(size);
        unsigned char last;
        launch_fill(CU_STREAM_PER_THREAD, pointer, size, value);
        OK(cuMemcpyDtoH(&last, pointer + size - 1, 1));
        EQUAL(last, value);
        launch_fill(CU_STREAM_PER_THREAD, pointer, size, 0);
        OK(cuMemFree(pointer));
    }
    return NULL;
}

static void threads_keep_their_data(void)
{
    pthread_t threads[4];

    for (intptr_t i = 0; i < 4; i++)
        OK(pthread_create(&threads[i], NULL, fill_and_read_back, (void *)(i + 1)));
    for (int i = 0; i < 4; i++)
        OK(pthread_join(threads[i], NULL));
}

SCENARIOS(SCENARIO(churn), SCENARIO(bad_calls_get_the_drivers_codes),
          SCENARIO(each_context_gets_its_own_blocks),
          SCENARIO(the_whole_card_can_be_had_after_frees), SCENARIO(errno_is_left_alone),
          SCENARIO(threads_keep_their_data))
