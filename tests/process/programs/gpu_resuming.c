/* A rare event, and then a loop that the cache should serve. The file is also built as a library
 * with the names of a later driver. */
#include <dlfcn.h>

#include "gpu.h"

#ifdef AS_LIBRARY

#define LATER_CALL(name)     \
    CUresult name(void);     \
    CUresult name(void)      \
    {                        \
        return CUDA_SUCCESS; \
    }

LATER_CALL(cuMemAlloc_v3)
LATER_CALL(cuStreamBeginDreaming)
LATER_CALL(cuStreamBeginCaptureToCig)
LATER_CALL(cuStreamBeginRecaptureToGraph)

#else

static void churn(void)
{
    use_device(0);
    for (int i = 0; i < 200; i++) {
        CUdeviceptr block = allocate(MiB << i % 3);
        launch_fill(NULL, block, 1, i);
        OK(cuMemFree(block));
    }
}

static CUstream new_stream(void)
{
    CUstream stream;

    OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

static void after_a_capture(void)
{
    CUgraph graph;

    use_device(0);
    CUstream stream = new_stream();
    CUdeviceptr block = allocate(MiB);
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    launch_fill(stream, block, 1, 0);
    OK(cuStreamEndCapture(stream, &graph));
    churn();
}

static CUstream link_a_peer(void)
{
    CUcontext owner = use_device(0);

    use_device(1);
    OK(cuCtxEnablePeerAccess(owner, 0));
    return new_stream();
}

static void with_peer_access(void)
{
    link_a_peer();
    churn();
}

static void after_a_peer_copy(void)
{
    CUcontext owner = use_device(0);
    CUdeviceptr source = allocate(MiB);
    CUcontext peer = use_device(1);

    OK(cuMemcpyPeer(allocate(MiB), peer, source, owner, MiB));
    OK(cuCtxSynchronize());
    churn();
}

static void after_a_busy_peer(void)
{
    OK(sim_launch(link_a_peer(), &(struct sim_work){.wait_flag = 1}));
    use_device(0);
    OK(cuMemFree(allocate(MiB)));
    sim_set_flag(1, 1);
    sim_complete();
    churn();
}

static void after_harmless_deep_binding(void)
{
    CHECK(!dlopen("libabsent.so", RTLD_NOW | RTLD_DEEPBIND));
    CHECK(dlopen("libcuda.so.1", RTLD_NOW | RTLD_DEEPBIND));
    CHECK(dlopen("libgpu_resuming.so", RTLD_NOW | RTLD_DEEPBIND));
    churn();
}

static void deep_binding_to_the_driver(void)
{
    CHECK(dlopen("libgpu_unseen.so", RTLD_NOW | RTLD_DEEPBIND));
    churn();
}

static void *later_call(const char *name)
{
    void *function = dlsym(RTLD_DEFAULT, name);

    CHECK(function);
    return function;
}

static void an_unknown_form(void)
{
    later_call("cuMemAlloc_v3");
    churn();
}

static void an_unknown_capture(void)
{
    later_call("cuStreamBeginDreaming");
    churn();
}

static void begin_capture_by(const char *name)
{
    CUresult (*begin)(CUstream, long, long, long, long) = later_call(name);

    use_device(0);
    OK(begin(new_stream(), 0, 0, 0, 0));
    churn();
}

static void a_capture_for_graphics(void)
{
    begin_capture_by("cuStreamBeginCaptureToCig");
}

static void an_open_recapture(void)
{
    begin_capture_by("cuStreamBeginRecaptureToGraph");
}

SCENARIOS(SCENARIO(after_a_capture), SCENARIO(with_peer_access), SCENARIO(after_a_peer_copy),
          SCENARIO(after_a_busy_peer), SCENARIO(after_harmless_deep_binding),
          SCENARIO(deep_binding_to_the_driver), SCENARIO(an_unknown_form),
          SCENARIO(an_unknown_capture), SCENARIO(a_capture_for_graphics),
          SCENARIO(an_open_recapture))

#endif
