/* The end of a context, and a full card. A reset here ends this process's own context. */
#include "rig.h"

/* A block of a dead context would fault, or share its address with one of these. */
static void expect_working_context(void)
{
    CUdeviceptr blocks[8];

    for (size_t i = 0; i < COUNT(blocks); i++) {
        blocks[i] = allocate(2 * MIB);
        fill(NULL, blocks[i], 2 * MIB, i + 1, AT_ONCE);
    }
    for (size_t i = 0; i < COUNT(blocks); i++)
        EXPECT_BYTES(blocks[i], 2 * MIB, i + 1);
    /* Half stay live, and the rest may be cached. */
    for (size_t i = 0; i < COUNT(blocks); i += 2)
        OK(cuMemFree(blocks[i]));
    churn(2 * MIB);
}

CASE(reset)
{
    expect_working_context();
    OK(cuDevicePrimaryCtxRelease(0));
    for (int turn = 0; turn < 3; turn++) {
        enter_device(0);
        expect_working_context();
        OK(cuDevicePrimaryCtxReset(0));
    }
    enter_device(0);
    expect_working_context();
}

CASE(destroy)
{
    CUdeviceptr survivor = allocate(2 * MIB);

    churn(2 * MIB);
    fill(NULL, survivor, 2 * MIB, 0x88, AT_ONCE);
    for (int turn = 0; turn < 3; turn++) {
        CUcontext context;
        OK(cuCtxCreate_v2(&context, 0, 0));
        load_kernels();
        expect_working_context();
        OK(cuCtxDestroy(context));
    }
    OK(cuCtxSetCurrent(primary));
    EXPECT_BYTES(survivor, 2 * MIB, 0x88);
}

static struct ballast ballast;

/* Allocates 192 MiB, in blocks too small for what the cases ask for next. */
enum { SPARES = 16 };
static void take_spares(CUdeviceptr *spares)
{
    for (int i = 0; i < SPARES; i++)
        spares[i] = allocate(12 * MIB);
}

static void free_spares(const CUdeviceptr *spares)
{
    for (int i = 0; i < SPARES; i++)
        OK(cuMemFree(spares[i]));
}

CASE(out_of_memory)
{
    CUdeviceptr spares[SPARES], block;

    churn(MIB);
    take_spares(spares);
    fill_card(&ballast);
    EXPECT(cuMemAlloc(&block, 128 * MIB) == CUDA_ERROR_OUT_OF_MEMORY);
    free_spares(spares);

    size_t available, total;
    OK(cuMemGetInfo(&available, &total));
    EXPECT(available >= 160 * MIB);
    block = allocate(128 * MIB);
    fill(NULL, block + 126 * MIB, 2 * MIB, 0x42, AT_ONCE);
    EXPECT_BYTES(block + 126 * MIB, 2 * MIB, 0x42);
    OK(cuMemFree(block));

    /* As much fits a second time, less what the driver may keep for its page tables. */
    size_t first = ballast.bytes + SPARES * 12 * MIB;
    drop_ballast(&ballast);
    fill_card(&ballast);
    EXPECT(ballast.bytes + 64 * MIB >= first);
}

/* Calls that take card memory by other ways must get what lies idle in a cache. */
CASE(starved_calls)
{
    need_pools();
    CUstream stream = new_stream();
    CUdeviceptr for_array[SPARES], for_pool[SPARES], block;

    churn(MIB);
    take_spares(for_array);
    take_spares(for_pool);
    fill_card(&ballast);

    free_spares(for_array);
    CUDA_ARRAY_DESCRIPTOR shape = {8192, 4096, CU_AD_FORMAT_FLOAT, 1};
    CUarray array;
    OK(cuArrayCreate(&array, &shape));

    free_spares(for_pool);
    OK(cuMemAllocAsync(&block, 128 * MIB, stream));
    fill(stream, block, 2 * MIB, 0x24, AT_ONCE);
    OK(cuStreamSynchronize(stream));
    EXPECT_BYTES(block, 2 * MIB, 0x24);
}
