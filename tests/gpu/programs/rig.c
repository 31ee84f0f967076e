#include "rig.h"

#include <string.h>

/* kernels.cu as PTX, from the build. */
extern const char kernels_ptx[];

char **case_arguments;
CUcontext primary;

static struct {
    const char *name;
    void (*run)(void);
} cases[64];
static size_t case_count;
static CUmodule module;
static CUfunction worker;

void register_case(const char *name, void (*run)(void))
{
    EXPECT(case_count < COUNT(cases));
    cases[case_count].name = name;
    cases[case_count++].run = run;
}

const char *name_of(CUresult status)
{
    const char *name;
    return cuGetErrorName(status, &name) == CUDA_SUCCESS ? name : "an unknown error";
}

void expect_success(CUresult status, const char *call, const char *file, int line)
{
    if (status == CUDA_SUCCESS)
        return;
    SAY("%s:%d: %s returned %s", file, line, call, name_of(status));
    _Exit(1);
}

int attribute(CUdevice_attribute which)
{
    int value = 0;
    return cuDeviceGetAttribute(&value, which, 0) == CUDA_SUCCESS ? value : 0;
}

int driver_version(void)
{
    int version;
    OK(cuDriverGetVersion(&version));
    return version;
}

void need_driver(int version)
{
    if (driver_version() < version)
        SKIP("needs a driver for CUDA %d.%d", version / 1000, version % 1000 / 10);
}

void need_pools(void)
{
    need_driver(11020);
    if (!attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED))
        SKIP("the GPU has no stream-ordered pools");
}

CUfunction kernel_named(const char *name)
{
    CUfunction kernel;
    OK(cuModuleGetFunction(&kernel, module, name));
    return kernel;
}

void load_kernels(void)
{
    OK(cuModuleLoadData(&module, kernels_ptx));
    worker = kernel_named("sim_work");
    /* A first launch may load code, which takes memory and waits. */
    OK(launch(worker, NULL, (struct job){.op = JOB_IDLE}, AT_ONCE));
    OK(cuCtxSynchronize());
}

CUcontext enter_device(int device)
{
    CUcontext context;
    OK(cuDevicePrimaryCtxRetain(&context, device));
    OK(cuCtxSetCurrent(context));
    load_kernels();
    return context;
}

CUdeviceptr allocate(size_t size)
{
    CUdeviceptr block;
    OK(cuMemAlloc(&block, size));
    EXPECT(block % 256 == 0);
    return block;
}

CUstream new_stream(void)
{
    CUstream stream;
    OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

/* The grid is small, so that kernels of several streams run at once and delays do not add up. */
CUresult launch(CUfunction kernel, CUstream stream, struct job job, uint64_t delay_ns)
{
    void *parameters[] = {&job, &delay_ns};
    return cuLaunchKernel(kernel, 16, 1, 1, 256, 1, 1, 0, stream, parameters, NULL);
}

void fill(CUstream stream, CUdeviceptr dst, size_t size, uint8_t value, uint64_t delay_ns)
{
    struct job job = {.op = JOB_FILL, .dst = dst, .size = size, .value = value};
    OK(launch(worker, stream, job, delay_ns));
}

void copy(CUstream stream, CUdeviceptr dst, CUdeviceptr src, size_t size, uint64_t delay_ns)
{
    struct job job = {.op = JOB_COPY, .dst = dst, .src = src, .size = size};
    OK(launch(worker, stream, job, delay_ns));
}

void keep_busy(CUstream stream)
{
    OK(launch(worker, stream, (struct job){.op = JOB_IDLE}, SLOWLY));
}

bool is_idle(CUstream stream)
{
    CUresult status = cuStreamQuery(stream);
    if (status != CUDA_ERROR_NOT_READY)
        OK(status);
    return status == CUDA_SUCCESS;
}

void expect_bytes(CUdeviceptr block, size_t size, uint8_t value, const char *file, int line)
{
    uint8_t *bytes = malloc(size);

    EXPECT(bytes);
    expect_success(cuMemcpyDtoH(bytes, block, size), "cuMemcpyDtoH", file, line);
    for (size_t at = 0; at < size; at++) {
        if (bytes[at] == value)
            continue;
        SAY("%s:%d: byte %zu of %zu is %#x, not %#x", file, line, at, size, bytes[at], value);
        _Exit(1);
    }
    free(bytes);
}

void churn(size_t size)
{
    for (uint8_t value = 0xc1; value <= 0xc3; value++) {
        CUdeviceptr block = allocate(size);
        fill(NULL, block, size, value, AT_ONCE);
        EXPECT_BYTES(block, size, value);
        OK(cuMemFree(block));
    }
}

/* It never holds more than the card has, and writes nothing, so nothing is ever paged out. */
void fill_card(struct ballast *ballast)
{
    size_t total;

    OK(cuDeviceTotalMem(&total, 0));
    ballast->count = ballast->handle_count = ballast->bytes = 0;
    /* Most goes in a few calls. A packed arena would make several for each of its pages. */
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemGenericAllocationHandle *handles = ballast->handles;
    while (ballast->handle_count < COUNT(ballast->handles) &&
           cuMemCreate(&handles[ballast->handle_count], 1024 * MIB, &properties, 0) == CUDA_SUCCESS)
        ballast->handle_count++;
    ballast->bytes = ballast->handle_count * 1024 * MIB;
    for (size_t size = 4096 * MIB; size >= 2 * MIB; size /= 2) {
        while (ballast->bytes + size <= total) {
            EXPECT(ballast->count < COUNT(ballast->blocks));
            CUresult status = cuMemAlloc(&ballast->blocks[ballast->count], size);
            if (status == CUDA_ERROR_OUT_OF_MEMORY)
                break;
            OK(status);
            ballast->count++;
            ballast->bytes += size;
        }
    }
}

void drop_ballast(struct ballast *ballast)
{
    while (ballast->count)
        OK(cuMemFree(ballast->blocks[--ballast->count]));
    while (ballast->handle_count)
        OK(cuMemRelease(ballast->handles[--ballast->handle_count]));
}

int main(int argc, char **argv)
{
    for (size_t i = 0; i < case_count && argc > 1; i++) {
        if (strcmp(argv[1], cases[i].name) != 0)
            continue;
        case_arguments = argv + 2;
        OK(cuInit(0));
        primary = enter_device(0);
        cases[i].run();
        report_hits();
        return 0;
    }
    fprintf(stderr, "usage: driver_cases CASE, which is one of these\n");
    for (size_t i = 0; i < case_count; i++)
        puts(cases[i].name);
    return 2;
}
