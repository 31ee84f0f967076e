#include "host/heap/purger.h"

#include <linux/futex.h>
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/lock.h"
#include "base/objects.h"
#include "base/system.h"
#include "host/heap/depot.h"
#include "host/heap/jemalloc.h"
#include "host/heap/large.h"

/* The heap of large blocks needs two of its periods to be sure that memory is idle. */
enum { WORTH_A_THREAD = 4 << 20, QUIET_SECONDS = 22, POLL_MS = 20, MOST_WAITS = 1000 };
enum { ABSENT, RUNNING, STOPPING };

static atomic_int state;
static atomic_int thread_id;
static atomic_bool has_work;
static _Atomic(uint64_t) next_poll_ms;
static MW_THREAD_LOCAL size_t freed_bytes;

static uint64_t thread_count(void)
{
    return mw_proc_number("/proc/self/status", "Threads:");
}

/* A main thread that has called pthread_exit still counts, as a zombie. */
static bool program_has_threads(uint64_t besides)
{
    return thread_count() > 1 + besides;
}

static void *run(void *unused)
{
    thread_id = (int)syscall(SYS_gettid);
    for (int quiet = 0; quiet < QUIET_SECONDS; quiet++) {
        syscall(SYS_futex, &state, FUTEX_WAIT_PRIVATE, RUNNING, &(struct timespec){1, 0}, NULL, 0);
        if (state == STOPPING || !program_has_threads(1))
            break;
        /* A busy allocator does all this as it goes. */
        if (atomic_exchange(&has_work, false)) {
            quiet = 0;
            continue;
        }
        mw_depot_drain();
        mw_je_command("arena." MW_JE_ALL_ARENAS ".decay");
        mw_large_expire();
    }
    state = ABSENT;
    return unused;
}

static void after_fork(void)
{
    state = ABSENT;
    thread_id = 0;
}

void mw_purger_start(void)
{
    pthread_atfork(NULL, NULL, after_fork);
}

void mw_purger_note_freed(size_t bytes)
{
    freed_bytes += bytes;
}

/* glibc frees a dead thread's TLS under the lock that pthread_create needs. */
static bool is_glibc(const void *caller)
{
    struct mw_object object;

    return !mw_object_at(caller, &object) || strncmp(object.soname, "ld-", 3) == 0 ||
           strcmp(object.soname, "libc.so.6") == 0 || strcmp(object.soname, "libpthread.so.0") == 0;
}

void mw_purger_poll(const void *caller)
{
    if (MW_LIKELY(freed_bytes < WORTH_A_THREAD))
        return;
    freed_bytes = 0;
    if (!has_work)
        has_work = true;
    uint64_t now = mw_milliseconds();
    if (state != ABSENT || now < next_poll_ms)
        return;

    if (!program_has_threads(0)) {
        next_poll_ms = now + POLL_MS;
        mw_large_expire();
    } else if (!is_glibc(caller) &&
               atomic_compare_exchange_strong(&state, &(int){ABSENT}, RUNNING)) {
        next_poll_ms = now + POLL_MS;
        if (!mw_start_thread(run, NULL, "memweir-host"))
            state = ABSENT;
    }
}

void mw_purger_note_thread_exit(void)
{
    if (state == RUNNING && !program_has_threads(2))
        mw_purger_stop();
}

void mw_purger_stop(void)
{
    MW_KEEP_ERRNO;
    unsigned round = 0;

    if (atomic_compare_exchange_strong(&state, &(int){RUNNING}, STOPPING))
        syscall(SYS_futex, &state, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
    while (state == STOPPING)
        mw_back_off(&round);
    /* The kernel counts a thread until it is quite gone. An old id may be another's by now. */
    int ended = state == ABSENT ? atomic_exchange(&thread_id, 0) : 0;
    for (int waits = 0; ended && waits < MOST_WAITS && !syscall(SYS_tgkill, getpid(), ended, 0);
         waits++)
        mw_back_off(&round);
}
