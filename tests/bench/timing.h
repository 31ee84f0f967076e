/* Times a batch of work for a fixed while, so that slow and fast contenders see the same noise. */
#ifndef BENCH_TIMING_H
#define BENCH_TIMING_H

#include <time.h>

enum { WARM_UP_NS = 15 * 1000 * 1000, TIMED_NS = 50 * 1000 * 1000 };

/* One thread is timed by its CPU time, which other programs disturb less. Several threads need
 * the wall clock, because their waits for each other are part of the cost. */
#define ONE_THREAD CLOCK_THREAD_CPUTIME_ID
#define SEVERAL_THREADS CLOCK_MONOTONIC

static inline double now_ns(clockid_t clock)
{
    struct timespec time;

    clock_gettime(clock, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

/* Returns the nanoseconds that one call of `batch` takes by `clock`. */
static inline double time_batches(void (*batch)(void *), void *state, clockid_t clock,
                                  double duration_ns)
{
    double end = now_ns(CLOCK_MONOTONIC) + duration_ns;
    double start = now_ns(clock);
    long batches = 0;

    do {
        batch(state);
        batches++;
    } while (now_ns(CLOCK_MONOTONIC) < end);
    return (now_ns(clock) - start) / (double)batches;
}

#endif
