/* Device memory: cuMemAlloc, cuMemAllocPitch and cuMemFree. */
#pragma once

#include "gpu/driver.h"

/* Counts this thread's calls of mw_device_alloc(). */
extern MW_HIDDEN MW_THREAD_LOCAL unsigned mw_thread_requests;

/* mw_device_start() points these at the code for the options, so a hit tests for none. */
extern MW_HIDDEN CUresult (*mw_device_alloc)(CUdeviceptr *out, size_t size);
extern MW_HIDDEN CUresult (*mw_device_free)(CUdeviceptr pointer);
void mw_device_start(void);

CUresult mw_device_alloc_pitch(CUdeviceptr *out, size_t *pitch, size_t width, size_t height,
                               unsigned element_size);

/* The rest is shared by device.c, pitched.c and free.c. */

struct mw_context;

CUresult mw_device_alloc_in(struct mw_context *context, CUdeviceptr *out, size_t size);

/* Passes `status` on. */
CUresult mw_device_note_outcome(struct mw_context *context, CUresult status, const CUdeviceptr *out,
                                size_t size, bool from_driver);

CUresult mw_free_by_default(CUdeviceptr pointer);
CUresult mw_free_by_options(CUdeviceptr pointer);
