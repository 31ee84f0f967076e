/* What a program tells the runner. runner.py describes the lines. */
#ifndef REPORT_H
#define REPORT_H

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "memweir.h"

enum { STATUS_SKIPPED = 77 };

#define SAY(...) (printf(__VA_ARGS__), putchar('\n'), fflush(stdout))
#define RESULT(...) SAY("result " __VA_ARGS__)
#define FINDING(...) SAY("finding " __VA_ARGS__)
#define SKIP(...) (SAY("skip " __VA_ARGS__), _Exit(STATUS_SKIPPED))
#define FAIL(...) (printf("%s:%d: ", __FILE__, __LINE__), SAY(__VA_ARGS__), _Exit(1))
#define EXPECT(condition) ((condition) ? (void)0 : FAIL("expected %s", #condition))

static inline double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* Prints nothing without memweir. */
static inline void report_hits(void)
{
    __typeof__(memweir_get_stats) *get_stats =
        (__typeof__(memweir_get_stats) *)dlsym(RTLD_DEFAULT, "memweir_get_stats");
    struct memweir_stats device, pinned;

    if (!get_stats)
        return;
    get_stats(MEMWEIR_ALL_DEVICES, &device, sizeof device);
    get_stats(MEMWEIR_PINNED_HOST, &pinned, sizeof pinned);
    SAY("hits %llu", (unsigned long long)(device.hits + pinned.hits));
}

#endif
