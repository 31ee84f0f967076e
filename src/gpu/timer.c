#include "gpu/timer.h"

#include <stdlib.h>

#include "base/system.h"
#include "gpu/context.h"

enum { PERIOD_MICROSECONDS = 1000000 };

/* Counts wake-ups since the thread last found nothing to do. Not zero while it runs. */
static atomic_uint wakes;
static atomic_bool in_driver, exiting;

static bool expire_all(void)
{
    bool wanted = false;

    in_driver = true;
    if (!exiting) {
        MW_EACH_CONTEXT (context)
            wanted |= mw_arena_expire(mw_device_arena(context));
    }
    in_driver = false;
    return wanted;
}

static void *run(void *unused)
{
    for (;;) {
        mw_sleep_microseconds(PERIOD_MICROSECONDS);
        unsigned seen = wakes;
        if (!expire_all() && atomic_compare_exchange_strong(&wakes, &seen, 0))
            return unused;
    }
}

/* Registered after the driver's own exit handlers, so it runs before them. */
static void stop(void)
{
    exiting = true;
    for (unsigned round = 0; in_driver && mw_gpu_is_tracked();)
        mw_back_off(&round);
}

void mw_timer_wake(void)
{
    static atomic_bool stop_registered;

    if (wakes++ != 0)
        return;
    if (!atomic_exchange(&stop_registered, true))
        (void)atexit(stop);
    if (!mw_start_thread(run, "memweir-gpu"))
        wakes = 0;
}
