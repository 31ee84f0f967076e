/* Device memory: cuMemAlloc, cuMemAllocPitch and cuMemFree. */
#pragma once

#include "gpu/driver.h"

/* Counts this thread's calls of mw_device_alloc(). */
extern MW_HIDDEN MW_THREAD_LOCAL unsigned mw_thread_requests;

CUresult mw_device_alloc(CUdeviceptr *out, size_t size);
CUresult mw_device_alloc_pitch(CUdeviceptr *out, size_t *pitch, size_t width, size_t height,
                               unsigned element_size);
CUresult mw_device_free(CUdeviceptr pointer);
