#include "gpu/watch/timer.h"

#include <stdlib.h>

#include "base/options.h"
#include "base/system.h"
#include "gpu/watch/snapshot.h"
#include "journal/live.h"
#include "journal/recorder.h"

enum { PERIOD_MICROSECONDS = 250000, TICKS_A_SECOND = 4, LONGEST_STOP_MS = 1000 };

static atomic_bool in_driver, exiting;

static void expire_all(void)
{
    in_driver = true;
    if (!exiting) {
        MW_EACH_CONTEXT (context) {
            mw_arena_expire(mw_device_arena(context));
            if (context->arenas.packed)
                mw_packed_expire(context->arenas.packed);
        }
    }
    in_driver = false;
}

static void *run(void *unused)
{
    for (unsigned tick = 0; mw_gpu_is_tracked() && !exiting; tick++) {
        mw_snapshot_record(mw_recorder_is_due());
        mw_live_publish();
        mw_recorder_poll(0);
        mw_sleep_microseconds(PERIOD_MICROSECONDS);
        if (mw_program_has_ended())
            break;
        if (tick % TICKS_A_SECOND != TICKS_A_SECOND - 1)
            continue;
        expire_all();
        MW_EACH_CARD (card)
            mw_watch_of(card)->wants_survey = mw_config.record || mw_config.stats ||
                                              mw_config.limit.amount || mw_config.reserve.amount;
    }
    return unused;
}

/* Registered after the driver's own exit handlers, so it runs before them. */
static void stop(void)
{
    /* In a signal handler, this thread may hold a lock that the timer is waiting for. */
    uint64_t deadline = mw_milliseconds() + LONGEST_STOP_MS;

    exiting = true;
    for (unsigned round = 0; in_driver && mw_gpu_is_tracked() && mw_milliseconds() < deadline;)
        mw_back_off(&round);
}

void mw_timer_start(void)
{
    static atomic_bool started;

    if (!atomic_exchange(&started, true) && atexit(stop) == 0)
        mw_start_thread(run, NULL, "memweir-gpu");
}
