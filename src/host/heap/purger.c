#include "host/heap/purger.h"

#include <gnu/lib-names.h>
#include <linux/futex.h>
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/lock.h"
#include "base/objects.h"
#include "base/system.h"
#include "host/heap/thread_cache.h"

/* While large pages are idle it looks often, for growth that malloc does not see: Python's objects.
 */
enum { TICK_MS = 1000, WATCHFUL_TICK_MS = 50, WORTH_WATCHING = 32 << 20 };
enum { LONGEST_STOP_MS = 200, RETRY_MS = 1000 };
enum { ABSENT, RUNNING, STOPPING };

static atomic_int state, thread_id;
static _Atomic(uint64_t) next_try_ms;

/* glibc's own code. It frees a dead thread's TLS under the lock that pthread_create needs. */
static struct mw_object glibc[3];

static void set_state(int value)
{
    mw_upkeep_has_timer = value != ABSENT;
    state = value;
}

static void *run(void *unused)
{
    size_t large = SIZE_MAX;
    bool has_work = true;

    thread_id = (int)syscall(SYS_gettid);
    for (uint64_t due = mw_milliseconds() + TICK_MS; has_work;) {
        long ms = large > WORTH_WATCHING ? WATCHFUL_TICK_MS : TICK_MS - 1;
        syscall(SYS_futex, &state, FUTEX_WAIT_PRIVATE, RUNNING, &(struct timespec){0, ms * 1000000},
                NULL, 0);
        if (state == STOPPING)
            break;
        large = mw_large_expire(mw_large_usage().idle ? mw_resident_bytes() : 0);
        if (mw_milliseconds() < due)
            continue;
        due = mw_milliseconds() + TICK_MS;
        has_work = atomic_exchange(&mw_upkeep_wants_timer, false) | (large > 0);
        has_work |= mw_thread_caches_reclaim();
        has_work |= mw_upkeep_expire();
        has_work = (has_work || mw_upkeep_wants_timer) && !mw_program_has_ended();
    }
    set_state(ABSENT);
    return unused;
}

static bool is_in_glibc(const void *caller)
{
    for (size_t i = 0; i < MW_COUNT(glibc); i++)
        if (mw_object_maps(&glibc[i], caller))
            return true;
    return false;
}

void mw_purger_begin(const void *caller)
{
    /* A filter that the process was started under is known to allow threads once it has one. */
    if (mw_has_own_filter || (mw_started_under_a_filter && !mw_program_has_threads) ||
        is_in_glibc(caller) || mw_milliseconds() < next_try_ms ||
        !atomic_compare_exchange_strong(&state, &(int){ABSENT}, RUNNING))
        return;
    mw_upkeep_has_timer = true;
    bool had_threads = mw_program_has_threads, started = mw_start_thread(run, NULL, "memweir-host");
    if (!had_threads)
        mw_program_has_threads = false; /* that was ours */
    if (!started) {
        next_try_ms = mw_milliseconds() + RETRY_MS;
        set_state(ABSENT);
    }
}

void mw_purger_stop(void)
{
    MW_KEEP_ERRNO;
    /* In a signal handler, this thread may hold a lock that the other is waiting for. */
    uint64_t deadline = mw_milliseconds() + LONGEST_STOP_MS;
    unsigned round = 0;

    if (atomic_compare_exchange_strong(&state, &(int){RUNNING}, STOPPING)) {
        mw_upkeep_wants_timer = true;
        syscall(SYS_futex, &state, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
    }
    while (state == STOPPING && mw_milliseconds() < deadline)
        mw_back_off(&round);
    /* The kernel counts a thread until it is quite gone. An old id may be another's by now. */
    int ended = state == ABSENT ? atomic_exchange(&thread_id, 0) : 0;
    while (ended && mw_milliseconds() < deadline && !syscall(SYS_tgkill, getpid(), ended, 0))
        mw_back_off(&round);
}

void mw_purger_forbid(void)
{
    mw_has_own_filter = true;
    mw_purger_stop();
}

/* Python warns of a fork in a process that has threads, and ours must not be the reason. */
static void before_fork(void)
{
    mw_purger_stop();
    mw_upkeep_before_fork();
}

static void in_child(void)
{
    set_state(ABSENT);
    thread_id = 0;
    mw_upkeep_wants_timer = mw_program_has_threads = false;
}

void mw_purger_start(void)
{
    static const char *const names[MW_COUNT(glibc)] = {LIBC_SO, LD_SO, "libpthread.so.0"};

    for (size_t i = 0; i < MW_COUNT(names); i++)
        mw_object_named(names[i], &glibc[i]);
    mw_started_under_a_filter = mw_proc_number("/proc/self/status", "Seccomp:");
    pthread_atfork(before_fork, NULL, in_child);
}
