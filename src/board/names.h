/* Names for a process's native addresses, from /proc and the files that it has mapped. The loader
 * is not asked, so this works from outside, and under any lock of the program's. */
#pragma once

#include "base/lock.h"
#include "record/record.h"

/* Pid 0 is this process. Names are remembered, so one that was asked for in time outlives the
 * process. One thread at a time may call it. */
void mw_name_place(uint64_t pid, const struct mw_place *place, struct mw_named_place *named);

/* For that, in the library. */
extern MW_HIDDEN struct mw_lock mw_names_lock;
void mw_names_after_fork(void);

/* The same for this process, from any thread. */
void mw_name_own_place(const struct mw_place *place, struct mw_named_place *named);
