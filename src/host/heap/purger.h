/* The timer that gives memory back while a job lies idle. That takes a thread, which runs only
 * while there is much to give back. Without it, memory goes back during the program's later calls.
 */
#pragma once

#include "host/heap/upkeep.h"

/* Call it once jemalloc has started. */
void mw_purger_start(void);

void mw_purger_begin(const void *caller);

/* After a free. It may start the thread, which allocates: hold no lock. */
static inline void mw_purger_poll(const void *caller)
{
    if (MW_UNLIKELY(mw_upkeep_wants_timer) && !mw_upkeep_has_timer)
        mw_purger_begin(caller);
}

/* Ends the thread, for a system call that the kernel refuses to a process with two. */
void mw_purger_stop(void);

/* Ends it for good: the program is about to filter its system calls. */
void mw_purger_forbid(void);
