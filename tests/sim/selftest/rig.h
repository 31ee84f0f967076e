/* Criterion gives each test a process, and so a fresh driver that reads the environment anew. */
#ifndef SIM_RIG_H
#define SIM_RIG_H

#include "sim.h"

#include <criterion/criterion.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#define MIB ((size_t)1 << 20)
#define GIVES(call, code)                                                     \
    do {                                                                      \
        CUresult given = (call);                                              \
        cr_assert_eq(given, code, "%s gave %d, not %s", #call, given, #code); \
    } while (0)
#define OK(call) GIVES(call, CUDA_SUCCESS)
#define FAILS(call, name) GIVES(call, CUDA_ERROR_##name)

static inline CUcontext use_device(int device)
{
    CUcontext context;
    OK(cuDevicePrimaryCtxRetain(&context, device));
    OK(cuCtxSetCurrent(context));
    return context;
}

/* Two cards of 64 MiB, unless the test has asked for something else. */
static inline CUcontext start(void)
{
    setenv("SIMGPU_DEVICES", "2", 0);
    setenv("SIMGPU_MEMORY", "64M", 0);
    unsetenv("CUDA_VISIBLE_DEVICES");
    OK(cuInit(0));
    sim_count_violations(1);
    return use_device(0);
}

static inline CUdeviceptr allocate(size_t size)
{
    CUdeviceptr block;
    OK(cuMemAlloc(&block, size));
    return block;
}

static inline CUstream new_stream(unsigned flags)
{
    CUstream stream;
    OK(cuStreamCreate(&stream, flags));
    return stream;
}

static inline void fill(CUstream stream, CUdeviceptr block, int value)
{
    OK(sim_launch(stream,
                  &(struct sim_work){.op = SIM_FILL, .dst = block, .size = 16, .value = value}));
}

/* Looks without waiting, which no real program can. */
static inline int peek(CUdeviceptr block)
{
    return *(unsigned char *)(uintptr_t)block;
}

static inline void on_another_thread(void *(*body)(void *), void *argument)
{
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, body, argument), 0);
    pthread_join(thread, NULL);
}

#endif
