/* What NVIDIA does not document. Any answer passes. A line "switch NAME=VALUE" gives the setting
 * under which the simulator behaves as this driver did. */
#include "rig.h"

#define SWITCH(name, value) SAY("switch SIMGPU_" name "=%d", (value))

static const char *yes_no(bool answer)
{
    return answer ? "yes" : "no";
}

CASE(free_waits)
{
    static const size_t sizes[] = {512, MIB, 2 * MIB, 64 * MIB};
    CUstream stream = new_stream();
    bool always = true;

    for (size_t i = 0; i < COUNT(sizes); i++) {
        /* The sibling keeps a shared page in use, which may let a small free skip the wait. */
        CUdeviceptr sibling = allocate(sizes[i]), block = allocate(sizes[i]);
        keep_busy(stream);
        OK(cuMemFree(block));
        bool waited = is_idle(stream);
        FINDING("a free of %zu bytes waits for an unrelated kernel: %s", sizes[i], yes_no(waited));
        always &= waited;
        OK(cuCtxSynchronize());
        OK(cuMemFree(sibling));
    }
    SWITCH("FREE_WAITS", always);
}

CASE(free_waits_peers)
{
    CUcontext other = enter_peer();
    CUstream stream = new_stream();

    OK(cuCtxSetCurrent(primary));
    CUdeviceptr block = allocate(64 * MIB);
    OK(cuCtxSetCurrent(other));
    keep_busy(stream);
    OK(cuCtxSetCurrent(primary));
    OK(cuMemFree(block));
    OK(cuCtxSetCurrent(other));
    bool waited = is_idle(stream);
    FINDING("a free waits for a peer's kernel: %s", yes_no(waited));
    SWITCH("FREE_WAITS_PEERS", waited);
    OK(cuCtxSynchronize());
}

CASE(free_needs_context)
{
    CUdeviceptr block = allocate(MIB);

    OK(cuCtxSetCurrent(NULL));
    CUresult status = cuMemFree(block);
    FINDING("a free with no current context returns %s", name_of(status));
    SWITCH("FREE_NEEDS_CONTEXT", status != CUDA_SUCCESS);
}

CASE(reuse_contexts)
{
    enum { CONTEXTS = 6 };
    CUcontext seen[CONTEXTS];
    bool reused = false;

    for (size_t i = 0; i < CONTEXTS; i++) {
        OK(cuCtxCreate_v2(&seen[i], 0, 0));
        OK(cuCtxDestroy(seen[i]));
        for (size_t earlier = 0; earlier < i; earlier++)
            reused |= seen[earlier] == seen[i];
    }
    FINDING("a handle comes back within %d contexts: %s", CONTEXTS, yes_no(reused));
    SWITCH("REUSE_CONTEXTS", reused);
}

CASE(reset_keeps_id)
{
    unsigned long long before, after;

    need_driver(12000);
    OK(cuCtxGetId(primary, &before));
    OK(cuDevicePrimaryCtxReset(0));
    CUcontext again = enter_device(0);
    OK(cuCtxGetId(again, &after));
    FINDING("the primary context keeps its handle across a reset: %s", yes_no(again == primary));
    FINDING("it keeps its id: %s", yes_no(before == after));
    SWITCH("RESET_KEEPS_ID", before == after);
}

CASE(resolver_exports)
{
    static const char *const names[][2] = {
        {"cuMemAlloc", "cuMemAlloc_v2"},
        {"cuMemFree", "cuMemFree_v2"},
        {"cuLaunchKernel", "cuLaunchKernel"},
    };
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY);
    bool all = true;

    need_driver(12000);
    EXPECT(driver);
    for (size_t i = 0; i < COUNT(names); i++) {
        void *resolved;
        OK(cuGetProcAddress(names[i][0], &resolved, 12000, CU_GET_PROC_ADDRESS_LEGACY_STREAM,
                            NULL));
        bool same = resolved == dlsym(driver, names[i][1]);
        FINDING("%s resolves to the exported symbol: %s", names[i][0], yes_no(same));
        all &= same;
    }
    SWITCH("RESOLVER_EXPORTS", all);
}

CASE(block_layout)
{
    static const size_t sizes[] = {1, 513, 64 * KIB, MIB, MIB + 1, 2 * MIB + 1, 21 * MIB};
    enum { SAMPLES = 8 };

    for (size_t i = 0; i < COUNT(sizes); i++) {
        CUdeviceptr blocks[SAMPLES], bits = 2 * MIB, base;
        size_t before, after, total, range;
        OK(cuMemGetInfo(&before, &total));
        for (int k = 0; k < SAMPLES; k++)
            bits |= blocks[k] = allocate(sizes[i]);
        OK(cuMemGetInfo(&after, &total));
        OK(cuMemGetAddressRange(&base, &range, blocks[0]));
        FINDING("%zu bytes: aligned to %llu, range of %zu, %d of them take %lld KiB", sizes[i],
                bits & -bits, range, SAMPLES, (long long)(before - after) / 1024);
        for (int k = 0; k < SAMPLES; k++)
            OK(cuMemFree(blocks[k]));
    }
}

CASE(interior_free)
{
    CUdeviceptr block = allocate(4 * MIB);

    FINDING("a free of an interior pointer returns %s", name_of(cuMemFree(block + 512)));
    FINDING("a free of its base then returns %s", name_of(cuMemFree(block)));
}

CASE(relaxed_free)
{
    CUstream captured = new_stream(), busy = new_stream();
    CUdeviceptr output = allocate(MIB), block = allocate(64 * MIB);
    CUgraph graph;

    keep_busy(busy);
    OK(cuStreamBeginCapture(captured, CU_STREAM_CAPTURE_MODE_RELAXED));
    fill(captured, output, MIB, 1, AT_ONCE);
    FINDING("a free in a relaxed capture returns %s", name_of(cuMemFree(block)));
    FINDING("the capture ends with %s", name_of(cuStreamEndCapture(captured, &graph)));
    FINDING("the free waited for another stream: %s", yes_no(is_idle(busy)));
    OK(cuCtxSynchronize());
}

CASE(launch_retry)
{
    static struct ballast ballast;
    /* The simulator reads no code, so it is told what the first launch costs. */
    CUfunction (*simulated)(size_t) = dlsym(RTLD_DEFAULT, "sim_function");
    CUfunction kernel = simulated ? simulated(256 * MIB) : kernel_named("deep_fill");
    struct job job = {.op = JOB_FILL, .dst = allocate(MIB), .size = MIB, .value = 0x5a};

    fill(NULL, job.dst, MIB, 0, AT_ONCE);
    fill_card(&ballast);
    FINDING("a launch that needs memory on a full card returns %s",
            name_of(launch(kernel, NULL, job, AT_ONCE)));
    CUresult status = cuCtxSynchronize();
    FINDING("the next synchronisation returns %s", name_of(status));
    if (status != CUDA_SUCCESS)
        return;
    uint8_t first;
    OK(cuMemcpyDtoH(&first, job.dst, 1));
    FINDING("that launch wrote its output: %s", yes_no(first == job.value));
    drop_ballast(&ballast);
    status = launch(kernel, NULL, job, AT_ONCE);
    FINDING("with memory free again, it returns %s", name_of(status));
    if (status == CUDA_SUCCESS)
        EXPECT_BYTES(job.dst, MIB, job.value);
}

/* The mean of as many calls as fit in 50 ms. */
#define COST(what, call)                                                                        \
    do {                                                                                        \
        double start = now_ns();                                                                \
        long calls = 0;                                                                         \
        for (; now_ns() - start < 50e6; calls += 32)                                            \
            for (int k = 0; k < 32; k++)                                                        \
                OK(call);                                                                       \
        SAY("cost %s, %d streams: %.0f ns", what, streams, (now_ns() - start) / (double)calls); \
        OK(cuCtxSynchronize());                                                                 \
    } while (0)

CASE(idle_costs)
{
    CUevent event;
    int streams = 0;

    OK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    for (int wanted = 1; wanted <= 64; wanted *= 8) {
        for (; streams < wanted; streams++)
            fill(new_stream(), allocate(KIB), KIB, 0, AT_ONCE);
        OK(cuCtxSynchronize());
        COST("idle cuCtxSynchronize", cuCtxSynchronize());
        if (driver_version() >= 12050)
            COST("cuCtxRecordEvent", cuCtxRecordEvent(primary, event));
    }
}
