/* Times a batch of work for a fixed while, so that slow and fast contenders see the same noise. */
#ifndef BENCH_TIMING_H
#define BENCH_TIMING_H

#include <time.h>

enum { WARM_UP_NS = 15 * 1000 * 1000, TIMED_NS = 50 * 1000 * 1000 };

static inline double now_ns(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

/* Returns the nanoseconds that one call of `batch` takes. */
static inline double time_batches(void (*batch)(void *), void *state, double duration_ns)
{
    double start = now_ns();
    double elapsed;
    long batches = 0;

    do {
        batch(state);
        batches++;
        elapsed = now_ns() - start;
    } while (elapsed < duration_ns);
    return elapsed / (double)batches;
}

#endif
