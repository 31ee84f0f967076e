/* Shorthand for programs on the simulated GPU. */
#pragma once

#include <sim.h>

#include "check.h"

static inline CUcontext use_device(int device)
{
    CUcontext context;

    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&context, device));
    OK(cuCtxSetCurrent(context));
    return context;
}

static inline CUdeviceptr allocate(size_t size)
{
    CUdeviceptr pointer;

    OK(cuMemAlloc(&pointer, size));
    sim_claim(pointer, size);
    return pointer;
}

/* Leaves the kernel pending. */
static inline void launch_fill(CUstream stream, CUdeviceptr pointer, size_t size, int value)
{
    struct sim_work work = {.op = SIM_FILL, .dst = pointer, .size = size, .value = value};

    OK(cuLaunchKernel(sim_function(0), 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&work}, NULL));
}
