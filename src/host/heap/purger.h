/* Gives freed memory back while a job lies idle. That takes a thread, so it runs only while the
 * program has threads of its own and something is left to give back. */
#pragma once

#include <stddef.h>

void mw_purger_start(void);

/* For bytes that have gone back to jemalloc or to the heap of large blocks. */
void mw_purger_note_freed(size_t bytes);

/* Acts on what has been noted. It may start the thread, which allocates: hold no lock. */
void mw_purger_poll(const void *caller);

void mw_purger_note_thread_exit(void);

/* Ends the thread, for a system call that the kernel refuses to a process with two. */
void mw_purger_stop(void);
