/* What the driver-API cases share. Each case runs in a process of its own, on device 0. */
#ifndef RIG_H
#define RIG_H

#include <cuda.h>
#include <stdbool.h>

#include "job.h"
#include "report.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define OK(call) expect_success((call), #call, __FILE__, __LINE__)
#define EXPECT_BYTES(block, size, value) expect_bytes((block), (size), (value), __FILE__, __LINE__)

/* Defines a case, which `driver_cases NAME` runs with the primary context current. */
#define CASE(name)                                                 \
    static void name(void);                                        \
    __attribute__((constructor)) static void register_##name(void) \
    {                                                              \
        register_case(#name, name);                                \
    }                                                              \
    static void name(void)

/* Kernel delays. The slow one outlasts any call that does not wait. */
enum { AT_ONCE = 0, BRIEFLY = 200 * 1000, SLOWLY = 100 * 1000 * 1000 };

/* Every block that could be had. */
struct ballast {
    CUdeviceptr blocks[1024];
    CUmemGenericAllocationHandle handles[256];
    size_t count, handle_count, bytes;
};

/* The header offers only the form that needs driver 12.5. */
CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device);

extern char **case_arguments;
extern CUcontext primary;

void register_case(const char *name, void (*run)(void));
const char *name_of(CUresult status);
void expect_success(CUresult status, const char *call, const char *file, int line);
int attribute(CUdevice_attribute which);
int driver_version(void);
/* These skip the case. */
void need_driver(int version);
void need_pools(void);

/* Makes a device's primary context current, and loads the kernels into it. */
CUcontext enter_device(int device);
/* Enters device 1, with access to device 0, or skips the case. */
CUcontext enter_peer(void);
/* The launches below then use the current context's copy. */
void load_kernels(void);
CUfunction kernel_named(const char *name);

CUdeviceptr allocate(size_t size);
/* It does not synchronise with the default stream, which would hide early reuse. */
CUstream new_stream(void);
CUresult launch(CUfunction kernel, CUstream stream, struct job job, uint64_t delay_ns);
void fill(CUstream stream, CUdeviceptr dst, size_t size, uint8_t value, uint64_t delay_ns);
void copy(CUstream stream, CUdeviceptr dst, CUdeviceptr src, size_t size, uint64_t delay_ns);
void keep_busy(CUstream stream);
bool is_idle(CUstream stream);
/* Waits for no stream but the default one. */
void expect_bytes(CUdeviceptr block, size_t size, uint8_t value, const char *file, int line);
/* Allocates, writes, checks and frees a few times, which leaves such a block in a cache. */
void churn(size_t size);

void fill_card(struct ballast *ballast);
void drop_ballast(struct ballast *ballast);

#endif
