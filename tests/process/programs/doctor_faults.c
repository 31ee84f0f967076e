/* Preloaded beside the simulator, to give memweir doctor something to find. FAULT is one of:
 *
 *   crash, hang, chatter, exit, slow, deepbind
 *             at each call named by FAULT_AT; with FAULT_UNDER_MEMWEIR, only under the library
 *   overlap   two of memweir's blocks are the same memory
 *   hasty     a free does not wait for pending work
 *   rot       the card changes a byte, whoever allocated it */
#include <dlfcn.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sim.h"

enum { VICTIM_BYTES = 512, SLOW_MICROSECONDS = 20000, MOST_BLOCKS = 64 };

static CUdeviceptr victim, blocks[MOST_BLOCKS];
static int block_count;

static bool is(const char *fault)
{
    const char *chosen = getenv("FAULT");

    return chosen && strcmp(chosen, fault) == 0;
}

static void misbehave(const char *name, void *unused)
{
    (void)name, (void)unused;
    if (getenv("FAULT_UNDER_MEMWEIR") && !dlsym(RTLD_DEFAULT, "memweir_version"))
        return;
    if (is("crash"))
        raise(SIGSEGV);
    if (is("deepbind"))
        dlopen(getenv("FAULT_LIBRARY"), RTLD_NOW | RTLD_DEEPBIND);
    if (is("exit"))
        _exit(0);
    if (is("slow"))
        usleep(SLOW_MICROSECONDS);
    while (is("hang"))
        pause();
    while (is("chatter"))
        fputs("\033[2J\xff and so on\n", stderr);
}

/* The host can write to a simulated card's memory. */
static void rot(const char *name, void *unused)
{
    (void)name, (void)unused;
    for (int i = 0; i < block_count; i++)
        if (cuMemGetAddressRange(NULL, NULL, blocks[i]) == CUDA_SUCCESS)
            ++*(char *)blocks[i];
}

/* memweir forwards to these two. */

CUresult cuMemAlloc(CUdeviceptr *out, size_t size)
{
    __typeof__(cuMemAlloc) *real = dlsym(RTLD_NEXT, "cuMemAlloc_v2");
    CUresult status = real(out, size);

    if (status != CUDA_SUCCESS)
        return status;
    if (block_count < MOST_BLOCKS)
        blocks[block_count++] = *out;
    if (size <= VICTIM_BYTES && !victim)
        victim = *out;
    else if (size <= VICTIM_BYTES && is("overlap"))
        *out = victim;
    return status;
}

CUresult cuCtxSynchronize(void)
{
    __typeof__(cuCtxSynchronize) *real = dlsym(RTLD_NEXT, "cuCtxSynchronize");
    static bool has_lied;

    has_lied = is("hasty") && sim_pending() && !has_lied;
    return has_lied ? CUDA_SUCCESS : real();
}

__attribute__((constructor)) static void arm(void)
{
    if (is("rot"))
        sim_on_call("cuMemcpyDtoH", rot, NULL);
    else if (getenv("FAULT_AT"))
        sim_on_call(getenv("FAULT_AT"), misbehave, NULL);
}
