/* A cache must neither break a capture nor hide a call that the driver would refuse in one. */
#include <pthread.h>

#include "rig.h"

#define SIZE (2 * MIB)

static CUgraphExec end_capture(CUstream stream)
{
    CUgraph graph;
    CUgraphExec executable;

    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    OK(cuGraphDestroy(graph));
    return executable;
}

CASE(graph_replay)
{
    need_driver(11040);
    CUstream stream = new_stream(), quick = new_stream();

    churn(SIZE);
    CUdeviceptr input = allocate(SIZE), output = allocate(SIZE);
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    CUdeviceptr scratch = allocate(SIZE);
    copy(stream, scratch, input, SIZE, BRIEFLY);
    copy(stream, output, scratch, SIZE, SLOWLY);
    CUgraphExec graph = end_capture(stream);

    for (uint8_t value = 1; value <= 3; value++) {
        fill(stream, input, SIZE, value, AT_ONCE);
        OK(cuGraphLaunch(graph, stream));
        churn(SIZE);
        OK(cuStreamSynchronize(stream));
        EXPECT_BYTES(output, SIZE, value);
    }

    /* A free during a replay. */
    fill(stream, input, SIZE, 9, AT_ONCE);
    OK(cuGraphLaunch(graph, stream));
    OK(cuMemFree(output));
    CUdeviceptr next = allocate(SIZE);
    fill(quick, next, SIZE, 0x55, AT_ONCE);
    OK(cuStreamSynchronize(quick));
    OK(cuCtxSynchronize());
    EXPECT_BYTES(next, SIZE, 0x55);
}

CASE(graph_allocation)
{
    need_driver(11040);
    need_pools();
    CUstream stream = new_stream();

    churn(SIZE);
    CUdeviceptr output = allocate(SIZE), scratch;
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuMemAllocAsync(&scratch, SIZE, stream));
    fill(stream, scratch, SIZE, 0x77, BRIEFLY);
    copy(stream, output, scratch, SIZE, AT_ONCE);
    OK(cuMemFreeAsync(scratch, stream));
    CUgraphExec graph = end_capture(stream);

    for (int turn = 0; turn < 3; turn++) {
        fill(stream, output, SIZE, 0, AT_ONCE);
        OK(cuGraphLaunch(graph, stream));
        churn(SIZE);
        OK(cuStreamSynchronize(stream));
        EXPECT_BYTES(output, SIZE, 0x77);
    }
}

/* Frees the block, or with none allocates. */
static void *unsafe_call(void *block)
{
    CUdeviceptr fresh;

    OK(cuCtxSetCurrent(primary));
    if (block)
        RESULT("free: %s", name_of(cuMemFree((CUdeviceptr)block)));
    else
        RESULT("allocation: %s", name_of(cuMemAlloc(&fresh, SIZE)));
    return NULL;
}

static void try_in_capture(CUstreamCaptureMode mode, bool frees, bool on_another_thread)
{
    /* A context that has captured no longer caches, so each try starts with a new one. */
    OK(cuDevicePrimaryCtxReset(0));
    primary = enter_device(0);
    CUstream stream = new_stream();
    CUdeviceptr output = allocate(SIZE);
    void *block = frees ? (void *)allocate(SIZE) : NULL;
    churn(SIZE);

    RESULT("mode %d, %s thread", mode, on_another_thread ? "another" : "the capturing");
    OK(cuStreamBeginCapture(stream, mode));
    fill(stream, output, SIZE, 0x66, AT_ONCE);
    if (on_another_thread) {
        pthread_t thread;
        EXPECT(pthread_create(&thread, NULL, unsafe_call, block) == 0);
        EXPECT(pthread_join(thread, NULL) == 0);
    } else {
        unsafe_call(block);
    }
    CUgraph graph;
    CUresult ended = cuStreamEndCapture(stream, &graph);
    RESULT("end of capture: %s", name_of(ended));
    if (ended != CUDA_SUCCESS)
        return;
    CUgraphExec executable;
    OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    OK(cuGraphLaunch(executable, stream));
    OK(cuStreamSynchronize(stream));
    EXPECT_BYTES(output, SIZE, 0x66);
}

/* Whatever the driver answers, it must answer the same under memweir. */
CASE(capture_modes)
{
    need_driver(11040);
    for (int mode = CU_STREAM_CAPTURE_MODE_GLOBAL; mode <= CU_STREAM_CAPTURE_MODE_RELAXED; mode++)
        for (int variant = 0; variant < 4; variant++)
            try_in_capture(mode, variant & 1, variant & 2);
}
