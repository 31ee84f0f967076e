/* Reports tensors as PyTorch's allocator does, under whatever Python frames its caller has. */
#include <dlfcn.h>
#include <stdint.h>
#include <time.h>

struct device {
    int8_t type, index;
};

double time_pairs(void);

static double nanoseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* Nanoseconds for an allocation and its free, with a thousand others live. */
double time_pairs(void)
{
    enum { PAIRS = 200000, LIVE = 1000, SIZE = 1 << 20 };
    void (*report)(uint64_t, int64_t, uint64_t, uint64_t, struct device) =
        (void (*)(uint64_t, int64_t, uint64_t, uint64_t, struct device))dlsym(
            RTLD_DEFAULT, "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");
    double began = nanoseconds();

    for (uint64_t i = 0; i < PAIRS + LIVE; i++) {
        if (i < PAIRS)
            report((1 + i) * SIZE, SIZE, 0, 0, (struct device){1, 0});
        if (i >= LIVE)
            report((1 + i - LIVE) * SIZE, -SIZE, 0, 0, (struct device){1, 0});
    }
    return (nanoseconds() - began) / PAIRS;
}
