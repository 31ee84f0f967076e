/* The kernel's services, in forms that are safe on a hook path: none of them allocates, changes
 * errno or is a cancellation point. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#include "base/compiler.h"

/* Zeroed pages for bookkeeping, which cost nothing until touched. NULL when there are none. */
void *mw_map(size_t size);
bool mw_unmap(void *pages, size_t size);

/* Set after mlockall(MCL_FUTURE), from which mw_map() then exempts its pages. */
extern atomic_bool mw_new_mappings_are_locked;

/* Zeroed pages for the program's own blocks, at `hint` if that is free. NULL when there are none.
 */
void *mw_map_for_program(void *hint, size_t size, int flags);

/* madvise. */
bool mw_advise(void *pages, size_t size, int advice);

/* Whether the aligned word at the address can be read. It never faults. */
bool mw_is_readable(const void *address);

/* A monotonic clock that is cheap to read and good to a few milliseconds. */
uint64_t mw_milliseconds(void);
uint64_t mw_microseconds(void); /* exact, and slower */
void mw_sleep_microseconds(uint64_t microseconds);

/* Like clock_gettime, which before glibc 2.31 crashes until libc's constructor has run. */
int mw_read_clock(clockid_t clock, struct timespec *now);

/* Like getenv, but also works before libc's constructor has run. */
const char *mw_getenv(const char *name);

/* Reads the start of a file as a string. Returns false if it cannot be opened. */
bool mw_read_file(const char *path, char *text, size_t capacity);

/* Past `ulimit -f`, a write would raise a signal that kills the job. */
bool mw_may_write_file_of(uint64_t length);

/* A copy above the numbers that shells and programs pick for themselves, or -1. */
enum { MW_FIRST_SPARE = 900 };
int mw_spare_descriptor(int file);

/* The number after `label` at the start of a line of a file in /proc, or 0. */
uint64_t mw_proc_number(const char *path, const char *label);

uint64_t mw_resident_bytes(void);

/* Filters on system calls. One that the program sets itself may kill it for any call but malloc's.
 */
extern MW_HIDDEN atomic_bool mw_started_under_a_filter, mw_has_own_filter;

/* Starts a detached thread that no signal is delivered to. This one does allocate. */
bool mw_start_thread(void *(*run)(void *), void *argument, const char *name);

/* Whether main has left by pthread_exit and only memweir's threads remain, which must then end. */
bool mw_program_has_ended(void);
void mw_threads_after_fork(void);

/* What mw_start_thread() calls. The library's own calls bind to its own export, past a sanitizer's
 * in the program.
 */
extern __typeof__(pthread_create) *mw_create_thread;
