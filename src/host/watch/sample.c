#include "host/watch/sample.h"

#include "base/compiler.h"
#include "host/heap/large.h"
#include "journal/recorder.h"

void mw_host_note_growth(size_t size)
{
    /* One request that misses the thread cache stands for many small ones that hit it. */
    enum { WORTH_A_LOOK = 2 << 20, LEAST_WEIGHT = 16 << 10 };
    static MW_THREAD_LOCAL size_t unnoted;

    unnoted += mw_max(size, LEAST_WEIGHT);
    if (unnoted < WORTH_A_LOOK)
        return;
    unnoted = 0;
    struct mw_large_usage large = mw_large_usage();
    mw_recorder_poll(mw_max(large.live + large.mapped, 1));
}
