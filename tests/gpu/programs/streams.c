/* A block must not change hands while work on it is pending. */
#include <pthread.h>
#include <string.h>

#include "rig.h"

static const size_t sizes[] = {700, 64 * KIB, MIB + 1, 6 * MIB};

CASE(late_write)
{
    CUstream slow = new_stream(), quick = new_stream();

    for (size_t i = 0; i < COUNT(sizes); i++) {
        CUdeviceptr first = allocate(sizes[i]);
        fill(slow, first, sizes[i], 0xaa, SLOWLY);
        OK(cuMemFree(first));

        CUdeviceptr second = allocate(sizes[i]);
        fill(quick, second, sizes[i], 0x55, AT_ONCE);
        OK(cuStreamSynchronize(quick));
        OK(cuCtxSynchronize());
        EXPECT_BYTES(second, sizes[i], 0x55);
        OK(cuMemFree(second));
    }
}

static void *free_on_another_thread(void *block)
{
    OK(cuCtxSetCurrent(primary));
    OK(cuMemFree((CUdeviceptr)block));
    return NULL;
}

CASE(late_read)
{
    CUstream slow = new_stream(), quick = new_stream();

    for (size_t i = 0; i < COUNT(sizes); i++) {
        CUdeviceptr source = allocate(sizes[i]), kept = allocate(sizes[i]);
        fill(quick, source, sizes[i], 0x11, AT_ONCE);
        OK(cuStreamSynchronize(quick));
        copy(slow, kept, source, sizes[i], SLOWLY);
        pthread_t thread;
        EXPECT(pthread_create(&thread, NULL, free_on_another_thread, (void *)source) == 0);
        EXPECT(pthread_join(thread, NULL) == 0);

        CUdeviceptr next = allocate(sizes[i]);
        fill(quick, next, sizes[i], 0x22, AT_ONCE);
        OK(cuStreamSynchronize(quick));
        OK(cuCtxSynchronize());
        EXPECT_BYTES(kept, sizes[i], 0x11);
        OK(cuMemFree(next));
        OK(cuMemFree(kept));
    }
}

/* Passes a value through a scratch block from one stream to another, and frees the scratch block
 * while both still have work queued. No two threads use the same values. */
static void *relay(void *index)
{
    unsigned seed = (uintptr_t)index;
    CUevent written;

    OK(cuCtxSetCurrent(primary));
    CUstream writer = new_stream(), reader = new_stream();
    OK(cuEventCreate(&written, CU_EVENT_DISABLE_TIMING));
    for (unsigned turn = 0; turn < 60; turn++) {
        size_t size = sizes[rand_r(&seed) % 3] - rand_r(&seed) % 2 * 100;
        uint8_t value = (uintptr_t)index * 64 + turn + 1;
        CUdeviceptr scratch = allocate(size), kept = allocate(size);
        fill(writer, scratch, size, value, BRIEFLY);
        OK(cuEventRecord(written, writer));
        OK(cuStreamWaitEvent(reader, written, 0));
        copy(reader, kept, scratch, size, BRIEFLY);
        OK(cuMemFree(scratch));
        OK(cuStreamSynchronize(reader));
        EXPECT_BYTES(kept, size, value);
        OK(cuMemFree(kept));
    }
    return NULL;
}

CASE(threads)
{
    pthread_t workers[4];

    for (uintptr_t i = 0; i < COUNT(workers); i++)
        EXPECT(pthread_create(&workers[i], NULL, relay, (void *)i) == 0);
    for (size_t i = 0; i < COUNT(workers); i++)
        EXPECT(pthread_join(workers[i], NULL) == 0);
}

CASE(free_async)
{
    need_pools();
    CUstream slow = new_stream(), quick = new_stream();

    churn(4 * MIB);
    CUdeviceptr first = allocate(4 * MIB);
    fill(slow, first, 4 * MIB, 0xaa, SLOWLY);
    RESULT("cuMemFreeAsync: %s", name_of(cuMemFreeAsync(first, slow)));

    CUdeviceptr second = allocate(4 * MIB);
    fill(quick, second, 4 * MIB, 0x55, AT_ONCE);
    OK(cuStreamSynchronize(quick));
    OK(cuCtxSynchronize());
    EXPECT_BYTES(second, 4 * MIB, 0x55);
}

CASE(pinned)
{
    CUstream slow = new_stream();
    CUdeviceptr block = allocate(MIB);
    uint8_t *first, *second;

    for (unsigned flags = 0; flags <= CU_MEMHOSTALLOC_PORTABLE; flags++) {
        OK(cuMemHostAlloc((void **)&first, MIB, flags));
        memset(first, 0x33, MIB);
        keep_busy(slow);
        OK(cuMemcpyHtoDAsync(block, first, MIB, slow));
        OK(cuMemFreeHost(first));

        OK(cuMemHostAlloc((void **)&second, MIB, flags));
        memset(second, 0x44, MIB);
        OK(cuCtxSynchronize());
        EXPECT_BYTES(block, MIB, 0x33);
        unsigned reported;
        OK(cuMemHostGetFlags(&reported, second));
        RESULT("flags %u read back as %u", flags, reported);
        OK(cuMemFreeHost(second));
    }
}

CASE(pitch)
{
    static const size_t widths[] = {1, 513, 5760, 513, 5760, 513, 5760};
    enum { ROWS = 37 };

    for (size_t i = 0; i < COUNT(widths); i++) {
        CUdeviceptr image;
        size_t step;
        OK(cuMemAllocPitch(&image, &step, widths[i], ROWS, 4));
        RESULT("width %zu has pitch %zu", widths[i], step);
        for (size_t row = 0; row < ROWS; row++)
            fill(NULL, image + row * step, widths[i], row + i, AT_ONCE);
        for (size_t row = 0; row < ROWS; row++)
            EXPECT_BYTES(image + row * step, widths[i], row + i);
        OK(cuMemFree(image));
    }
}

/* Only the answers that the driver documents, or that clients are known to rely on. */
CASE(pointers)
{
    for (size_t i = 0; i < COUNT(sizes); i++) {
        churn(sizes[i]);
        CUdeviceptr block = allocate(sizes[i] - 7), base;
        size_t size;
        OK(cuMemGetAddressRange(&base, &size, block + 100));
        RESULT("%zu bytes: range of %zu at offset %llu", sizes[i] - 7, size, block - base);
        CUcontext owner;
        OK(cuPointerGetAttribute(&owner, CU_POINTER_ATTRIBUTE_CONTEXT, block));
        EXPECT(owner == primary);
        RESULT("interior free: %s", name_of(cuMemFree(block + 256)));
        RESULT("free: %s", name_of(cuMemFree(block)));
        RESULT("second free: %s", name_of(cuMemFree(block)));
    }
    CUdeviceptr none;
    RESULT("size 0: %s", name_of(cuMemAlloc(&none, 0)));
}
