#include "host/watch/refusal.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/cgroup.h"
#include "base/message.h"
#include "base/process.h"
#include "base/signals.h"
#include "base/stack_room.h"
#include "base/system.h"
#include "board/names.h"
#include "host/watch/holders.h"
#include "host/watch/sampler.h"
#include "journal/own.h"
#include "stack/place.h"
#include "verdict/host.h"

enum { SAME_EPISODE_MS = 1000, SUSPECT_MS = 30000, STACK_NEEDED = 48 << 10 };

/* Guards the failure. */
static struct mw_lock lock = {.rank = MW_RANK_ONLY_TRIED};
static struct mw_host_failure failure;
static _Atomic(uint64_t) noted_ms, examined_ms;
static _Atomic(pid_t) refused; /* a child inherits no refusal */

static bool is_over(int resource, const char *label, uint64_t request)
{
    /* The allocator maps somewhat more than it is asked for. */
    const uint64_t margin = 4 * MW_MIB;
    struct rlimit limit;

    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return false;
    failure.limit = limit.rlim_cur;
    failure.used = mw_proc_number("/proc/self/status", label) * MW_KIB;
    return failure.used + request + margin > failure.limit;
}

static bool has_too_many_mappings(void)
{
    enum { MARGIN = 8 };

    failure.limit = mw_proc_number("/proc/sys/vm/max_map_count", "");
    failure.used = mw_count_mappings();
    return failure.limit && failure.used + MARGIN >= failure.limit;
}

static bool is_more_than_there_is(uint64_t request)
{
    bool is_strict = mw_proc_number("/proc/sys/vm/overcommit_memory", "") == 2;

    failure.limit =
        is_strict ? mw_proc_number("/proc/meminfo", "CommitLimit:") * MW_KIB : mw_machine_memory();
    failure.used = is_strict ? mw_proc_number("/proc/meminfo", "Committed_AS:") * MW_KIB : 0;
    return failure.used + request > failure.limit;
}

/* False if no limit explains it. */
static bool find_limit(uint64_t request)
{
    if (is_over(RLIMIT_AS, "VmSize:", request))
        failure.limit_kind = MW_ADDRESS_LIMIT;
    else if (is_over(RLIMIT_DATA, "VmData:", request))
        failure.limit_kind = MW_DATA_LIMIT;
    else if (is_more_than_there_is(request))
        failure.limit_kind = MW_MACHINE;
    else if (has_too_many_mappings())
        failure.limit_kind = MW_MAPPING_LIMIT;
    else
        return false;
    return true;
}

void mw_refusal_conclude(int status)
{
    if (!status || refused != getpid() || mw_milliseconds() > noted_ms + SUSPECT_MS ||
        !mw_stack_has_room(STACK_NEEDED) || !mw_try_lock(&lock))
        return;
    refused = 0;
    mw_say_host_verdict(&failure);
    mw_unlock(&lock);
}

static void at_exit(int status, void *unused)
{
    (void)unused;
    mw_refusal_conclude(status & 0xff);
}

/* Not later: it may be atexit() that is refused, under its own lock. */
void mw_refusal_start(void)
{
    (void)on_exit(at_exit, NULL);
}

/* C++ ends so. */
static bool on_abort(const struct mw_fault *fault)
{
    if (fault->is_fatal)
        mw_refusal_conclude(SIGABRT);
    return false;
}

static void examine(uint64_t request, const void *caller)
{
    struct mw_place place;

    failure = (struct mw_host_failure){.request = request};
    refused = 0;
    if (!find_limit(request))
        return;
    mw_identify_failure(&failure);
    mw_place_here(&place, caller ? (uintptr_t)caller - 1 : 0);
    mw_name_own_place(&place, &failure.asker);
    /* It is addresses that have run out, so what is untouched counts too. */
    mw_own_holders(failure.limit_kind == MW_MAPPING_LIMIT ? MW_BY_BLOCKS : MW_BY_ASKED,
                   failure.holders, MW_COUNT(failure.holders));
    refused = getpid();
    mw_signals_observe(SIGABRT, on_abort);
}

void mw_refusal_note(size_t request, const void *caller)
{
    MW_KEEP_ERRNO;

    if (!mw_sampler_is_on || request > PTRDIFF_MAX || mw_has_own_filter)
        return;
    noted_ms = mw_milliseconds();
    /* The first of a run is the program's own. The rest are Python's, as it reports that one. */
    if ((examined_ms && noted_ms < examined_ms + SAME_EPISODE_MS) ||
        !mw_stack_has_room(STACK_NEEDED) || !mw_try_lock(&lock))
        return;
    examine(request, caller);
    examined_ms = mw_milliseconds();
    mw_unlock(&lock);
}
