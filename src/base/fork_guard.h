/* glibc does not release the lock of dl_iterate_phdr in a forked child, whose next dlopen would
 * hang. So a fork waits for memweir's own walks of the loaded objects, and they wait for it. */
#pragma once

void mw_fork_guard_start(void);

/* These nest. */
void mw_fork_guard_enter(void);
void mw_fork_guard_leave(void);
