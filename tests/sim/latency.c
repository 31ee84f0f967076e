/* Modelled times of driver calls, for planning a run on a real card. Those for memory are published
 * measurements, with VMM's from arXiv:2405.04437. The others are guesses on the slow side. */
#include "driver.h"

#include <unistd.h>

static const struct {
    const char *name;
    unsigned microseconds;
} latencies[] = {
    {"cuMemAlloc", 70},      {"cuMemAllocPitch", 70},  {"cuMemFree", 190},
    {"cuMemCreate", 29},     {"cuMemMap", 2},          {"cuMemSetAccess", 38},
    {"cuMemUnmap", 34},      {"cuMemRelease", 23},     {"cuLaunchKernel", 5},
    {"cuCtxSynchronize", 3}, {"cuMemHostAlloc", 1000}, {"cuMemAllocHost", 1000},
    {"cuCtxCreate", 300000}, {"cuCtxDestroy", 200000}, {"cuDevicePrimaryCtxReset", 500000},
};

/* For the driver, the first context, its code, and the end of the process. */
enum { START_MICROSECONDS = 2000000, SHORTEST_SLEEP = 2000 };

void latency_pay(const char *name)
{
    static __thread unsigned debt;
    static bool has_started;

    for (size_t i = 0; i < COUNT_OF(latencies); i++)
        debt += strcmp(name, latencies[i].name) == 0 ? latencies[i].microseconds : 0;
    debt += has_started ? 0 : START_MICROSECONDS;
    has_started = true;
    if (debt < SHORTEST_SLEEP)
        return;
    driver_unlock(NULL);
    usleep(debt);
    debt = 0;
    driver_lock();
}
