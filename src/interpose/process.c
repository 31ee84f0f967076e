/* The start and the end of the process. */
#include "interpose/process.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fork_guard.h"
#include "base/loader.h"
#include "base/message.h"
#include "base/objects.h"
#include "base/options.h"
#include "base/process.h"
#include "base/signals.h"
#include "base/system.h"
#include "board/names.h"
#include "gpu/hooks/gpu.h"
#include "gpu/hooks/stats.h"
#include "host/check/guard.h"
#include "host/watch/holders.h"
#include "host/watch/lookout.h"
#include "host/watch/refusal.h"
#include "host/watch/start.h"
#include "interpose/aside.h"
#include "interpose/mappings.h"
#include "interpose/signals.h"
#include "interpose/threads.h"
#include "journal/live.h"
#include "journal/own.h"
#include "journal/recorder.h"
#include "journal/sites.h"
#include "modules/module_search.h"

/* A vfork child shares these, and shows by having another process id. */
static pid_t own_pid;
static bool is_the_command;
static void (*next_exit)(int status);

static void after_fork(void)
{
    own_pid = getpid();
    is_the_command = false;
    mw_watch_stderr();
    mw_threads_after_fork();
    mw_signals_after_fork();
    mw_names_after_fork();
    mw_sites_after_fork();
    mw_own_record_start();
    mw_live_after_fork();
    mw_recorder_start(false);
}

static void finish_record(int status, void *unused)
{
    (void)unused;
    if (own_pid != getpid())
        return;
    mw_gpu_finish(status & 0xff);
    mw_recorder_finish(MW_EXITED, status & 0xff);
}

/* libc's constructor may not have run yet. */
static void start(void)
{
    MW_KEEP_ERRNO;
    const char *launched = mw_getenv(MW_LAUNCHED_VARIABLE);
    struct mw_text pid = {0};

    mw_watch_stderr();
    mw_config_load();
    mw_own_record_start();
    mw_loader();
    mw_remember_library_path();
    next_exit = mw_next_symbol("_exit");
    mw_find_signal_functions();
    mw_find_thread_functions();
    mw_find_mapping_functions();
    mw_host_start();
    if (!mw_host_stands_aside())
        mw_host_watch_start();
    /* After the allocator, so that a fork waits for it before taking the allocator's locks. */
    mw_fork_guard_start();
    mw_gpu_start();

    own_pid = getpid();
    mw_text_add(&pid, "%d", own_pid);
    is_the_command = !launched || strcmp(launched, pid.chars) == 0;
    pthread_atfork(NULL, NULL, after_fork);
    if (mw_config.stats)
        mw_keep_stderr();
    mw_recorder_start(is_the_command);
    if (mw_config.record)
        (void)on_exit(finish_record, NULL);
}

__attribute__((constructor)) void mw_process_start(void)
{
    static atomic_bool started;

    if (MW_UNLIKELY(!started) && !atomic_exchange(&started, true))
        start();
}

typedef void fork_handler(void);
int __register_atfork(fork_handler *prepare, fork_handler *parent, fork_handler *child, void *dso);

/* What pthread_atfork calls. A handler may allocate only if it is younger than the allocator's,
 * and another constructor may get here before memweir's has run. */
MW_EXPORT int __register_atfork(fork_handler *prepare, fork_handler *parent, fork_handler *child,
                                void *dso)
{
    mw_host_start();
    return MW_NEXT(__register_atfork)(prepare, parent, child, dso);
}

/* The command speaks, and so does any worker that used a GPU. Its shells and helpers do not. */
static void print_stats(void)
{
    struct mw_text text = {0};
    char name[32];

    mw_read_name(0, name, sizeof name);
    mw_text_add(&text, "statistics for %s (pid %d)\n", name, own_pid);
    mw_host_describe_stats(&text);
    mw_own_holders_describe_stats(&text);
    mw_guard_describe_stats(&text);
    if (!mw_gpu_describe_stats(&text)) {
        if (!is_the_command)
            return;
        mw_text_add(&text, "GPU: %s\n",
                    mw_config.arena == MW_ARENA_OFF ? "arena off" : "no allocations");
    }
    mw_say_always(&text);
}

/* No driver call is made here: the driver may have shut down already. */
__attribute__((destructor)) static void finish(void)
{
    if (own_pid != getpid())
        return;
    mw_lookout_finish();
    if (!mw_config.stats)
        return;
    mw_config.stats = false;
    print_stats();
}

/* dash and Python's workers leave this way, and run no destructors. */
MW_EXPORT void _exit(int status)
{
    mw_refusal_conclude(status & 0xff);
    finish_record(status, NULL);
    finish();
    if (next_exit)
        next_exit(status);
    for (;;)
        syscall(SYS_exit_group, status);
}

MW_EXPORT void _Exit(int status)
{
    _exit(status);
}
