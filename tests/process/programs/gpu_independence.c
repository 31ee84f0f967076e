/* Threads on different GPUs share no lock. One thread is stopped at each of its driver calls, and
 * at each reading of the clock, which the arena makes under its lock. At every stop, another thread
 * has to get through hits, misses and evictions. These run under memweir only. */
#include <pthread.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "gpu.h"

static _Thread_local void (*at_clock)(void);
static _Thread_local bool stops_at_calls;
static int clock_stops, call_stops;
static pthread_t other;

__attribute__((visibility("default"))) int clock_gettime(clockid_t clock, struct timespec *time)
{
    void (*stop)(void) = at_clock;

    if (stop) {
        at_clock = NULL;
        clock_stops++;
        stop();
        at_clock = stop;
    }
    return (int)syscall(SYS_clock_gettime, clock, time);
}

static void work(void)
{
    static size_t new_size = 300 * MiB; /* too large to be kept; the threads take turns */

    OK(cuMemFree(allocate(MiB)));
    OK(cuMemFree(allocate(MiB)));
    OK(cuMemFree(allocate(new_size += 2 * MiB)));
}

static void *work_on(void *device)
{
    use_device((int)(intptr_t)device);
    work();
    return NULL;
}

static bool other_ends_within(long milliseconds)
{
    struct timespec deadline;

    OK(syscall(SYS_clock_gettime, CLOCK_REALTIME, &deadline));
    long nanoseconds = deadline.tv_nsec + milliseconds * 1000000;
    deadline.tv_sec += nanoseconds / 1000000000;
    deadline.tv_nsec = nanoseconds % 1000000000;
    return pthread_timedjoin_np(other, NULL, &deadline) == 0;
}

static void let_the_other_gpu_work(void)
{
    OK(pthread_create(&other, NULL, work_on, (void *)1));
    CHECK(other_ends_within(60000));
}

static void at_call(const char *name, void *unused)
{
    (void)name;
    (void)unused;
    if (stops_at_calls) {
        call_stops++;
        let_the_other_gpu_work();
    }
}

static void another_gpu_goes_on(void)
{
    work_on((void *)1);
    work_on((void *)0);
    sim_reset_counters();
    sim_on_call(NULL, at_call, NULL);
    stops_at_calls = true;
    at_clock = let_the_other_gpu_work;
    work();
    at_clock = NULL;
    stops_at_calls = false;

    CHECK(clock_stops >= 2 && call_stops >= 5);
    EQUAL(sim_calls("cuMemAlloc"), 1 + clock_stops + call_stops);
    EQUAL(sim_calls("cuMemFree"), 1 + clock_stops + call_stops);
}

static void expect_the_same_gpu_to_wait(void)
{
    if (clock_stops > 1)
        return;
    OK(pthread_create(&other, NULL, work_on, (void *)0));
    CHECK(!other_ends_within(100));
}

/* The control: a stop at the clock does hold the lock. */
static void the_same_gpu_waits(void)
{
    work_on((void *)0);
    at_clock = expect_the_same_gpu_to_wait;
    allocate(GiB);
    at_clock = NULL;
    CHECK(clock_stops > 0 && other_ends_within(60000));
}

SCENARIOS(SCENARIO(another_gpu_goes_on), SCENARIO(the_same_gpu_waits))
