/* Decides when the pages that small blocks have left go back, and makes each kind of block give way
 * to the other. It goes by the bytes that pass to and from jemalloc.
 *
 * The rules are those of large_heap.h. Only the last needs a timer: see purger.h. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/compiler.h"
#include "host/heap/large.h"

/* What this thread has taken from jemalloc and given back, and has yet to report. */
extern MW_HIDDEN MW_THREAD_LOCAL size_t mw_upkeep_taken, mw_upkeep_freed;

static inline void mw_upkeep_note_taken(size_t bytes)
{
    mw_upkeep_taken += bytes;
}

static inline void mw_upkeep_note_freed(size_t bytes)
{
    mw_upkeep_freed += bytes;
}

/* Acts on the thread's notes. These two may call jemalloc and the large heap: hold no lock. */
void mw_upkeep_report(void);
void mw_upkeep_note_large(struct mw_large_effect effect);

static inline void mw_upkeep_poll(void)
{
    enum { WORTH_A_REPORT = 256 << 10 };

    if (MW_UNLIKELY(mw_upkeep_taken + mw_upkeep_freed >= WORTH_A_REPORT))
        mw_upkeep_report();
}

/* Set while there is memory that only a timer would give back, and while there is such a timer. */
extern MW_HIDDEN atomic_bool mw_upkeep_wants_timer, mw_upkeep_has_timer;

/* Whether the program has started a thread. One that has not gets a timer only for far more. */
extern MW_HIDDEN atomic_bool mw_program_has_threads;

static inline void mw_upkeep_want_timer(void)
{
    if (!atomic_load_explicit(&mw_upkeep_wants_timer, memory_order_relaxed))
        mw_upkeep_wants_timer = true;
}

/* Without this call, jemalloc's own settings decide. Call it once jemalloc has started. */
void mw_upkeep_start(bool learns);

/* For the timer. Returns whether pages are still idle. */
bool mw_upkeep_expire(void);

/* Idle pages would be copied on their next use anyway, and the child would keep the old ones. */
void mw_upkeep_before_fork(void);

/* Gives back all the idle pages of small blocks. */
void mw_upkeep_purge(void);
