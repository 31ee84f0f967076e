/* memweir --internal-watch PID KILLS, which the library starts near a limit. Descriptor 0 is that
 * process's board, 1 the claim to be the only watcher, and 2 the job's standard error.
 *
 * The kernel counts a kill before it frees the victim's pages, which leaves some milliseconds to
 * speak before the job is over. Clusters let no user register for that event, so this polls. */
#include <dirent.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/cgroup.h"
#include "base/message.h"
#include "base/system.h"
#include "tool/common.h"
#include "tool/subcommands.h"
#include "tool/watch/members.h"

enum { NEAR_TICK_MS = 1, FAR_TICK_MS = 20, NEAR_SURVEY_MS = 50, FAR_SURVEY_MS = 250 };
enum { WARNING_SURVEY_MS = 5, VICTIM_PATIENCE_MS = 100, CALMS_DOWN_MS = 10000 };

/* It takes at most one part in so many of a core for a survey. */
enum { THRIFT = 50 };

static struct {
    struct mw_members members;
    struct mw_cgroup cgroup;
    struct mw_text kills_path;
    bool group_dies_as_one, has_warned, is_near;
    uint64_t kills, unexplained_until_ms;

    /* At the last survey. The limit is whichever has less room. */
    enum mw_host_limit limit_kind;
    uint64_t limit, used;
    uint64_t survey_due_ms, copies_due_ms;
    uint64_t high_water, risen_ms;
} watcher;

/* The job's pipes and locks must not outlive it here. */
static void let_go_of_the_job(void)
{
    DIR *files = opendir("/proc/self/fd");
    sigset_t none;

    for (const struct dirent *entry; files && (entry = readdir(files));) {
        int file = (int)mw_number_at(entry->d_name);
        if (file > STDERR_FILENO && file != dirfd(files))
            close(file);
    }
    if (files)
        closedir(files);
    (void)!chdir("/");
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static void tell(enum mw_host_event event, const struct mw_watched *victim)
{
    struct mw_host_failure failure = {.event = event,
                                      .limit_kind = watcher.limit_kind,
                                      .limit = watcher.limit,
                                      .used = watcher.used};
    struct mw_text text = {0};

    mw_members_describe(&watcher.members, victim, &failure);
    mw_add_host_verdict(&text, &failure);
    mw_say_always(&text);
}

static void measure_limit(void)
{
    struct mw_cgroup none = {0};
    uint64_t machine = mw_machine_memory(), taken = mw_memory_in_use(&none);
    uint64_t used = mw_cgroup_usage(&watcher.cgroup);
    bool is_cgroup =
        watcher.cgroup.limit && mw_excess(watcher.cgroup.limit, used) <= mw_excess(machine, taken);

    watcher.limit_kind = is_cgroup ? MW_CGROUP : MW_MACHINE;
    watcher.limit = is_cgroup ? watcher.cgroup.limit : machine;
    watcher.used = is_cgroup ? used : taken;
}

/* With what has been asked for and not yet touched. */
static uint64_t promised(void)
{
    uint64_t bytes = watcher.used;

    for (size_t i = 0; i < watcher.members.count; i++) {
        const struct mw_watched *member = &watcher.members.items[i];
        bytes += mw_excess(member->board->live, mw_min(member->live, member->resident));
    }
    return bytes;
}

/* A job may sit near its limit for a week, and then a slower pace will do. */
static bool is_near(void)
{
    uint64_t level = promised(), now = mw_milliseconds();

    if (level > watcher.high_water + watcher.limit / 256 || level < watcher.limit / 4 * 3) {
        watcher.high_water = level;
        watcher.risen_ms = now;
    }
    return level >= watcher.limit / 4 * 3 &&
           (now < watcher.risen_ms + CALMS_DOWN_MS || watcher.used >= watcher.limit / 100 * 97);
}

static void warn_if_due(void)
{
    const struct mw_watched *largest = watcher.members.items;
    struct mw_host_failure failure = {.limit = watcher.limit};

    for (size_t i = 1; i < watcher.members.count; i++)
        if (watcher.members.items[i].resident > largest->resident)
            largest = &watcher.members.items[i];
    mw_members_describe(&watcher.members, largest, &failure);
    /* A block that cannot fit has filled half of the room that there was. */
    uint64_t filled = failure.holders[0].now;
    bool is_doomed = failure.request &&
                     watcher.used + mw_excess(failure.request, filled) > watcher.limit &&
                     filled >= watcher.limit - watcher.used && promised() > watcher.limit;
    if (watcher.used < watcher.limit / 10 * 9 && !is_doomed)
        return;
    watcher.has_warned = true;
    tell(MW_ABOUT_TO_BE_KILLED, largest);
}

static void survey(void)
{
    uint64_t began = mw_microseconds();

    measure_limit();
    mw_members_find_more(&watcher.members);
    for (size_t i = 0; i < watcher.members.count; i++)
        mw_member_survey(&watcher.members.items[i]);
    bool must_warn = watcher.group_dies_as_one && !watcher.has_warned && watcher.members.count;
    if (must_warn)
        warn_if_due();
    uint64_t pause = !is_near() ? FAR_SURVEY_MS : must_warn ? WARNING_SURVEY_MS : NEAR_SURVEY_MS;
    uint64_t cost = (mw_microseconds() - began) * (must_warn ? 5 : THRIFT) / 1000;
    watcher.survey_due_ms = mw_milliseconds() + mw_max(pause, mw_min(cost, 4 * FAR_SURVEY_MS));

    if (watcher.used < watcher.limit / 2 || mw_milliseconds() < watcher.copies_due_ms)
        return;
    began = mw_microseconds();
    for (size_t i = 0; i < watcher.members.count; i++)
        mw_member_measure_copies(&watcher.members.items[i]);
    watcher.copies_due_ms = mw_milliseconds() + (mw_microseconds() - began) * THRIFT / 1000;
}

static bool has_new_kill(void)
{
    uint64_t kills = watcher.kills;

    mw_read_kill_count(watcher.kills_path.chars, &kills);
    if (kills > watcher.kills)
        watcher.unexplained_until_ms = mw_milliseconds() + VICTIM_PATIENCE_MS;
    watcher.kills = kills;
    return mw_milliseconds() < watcher.unexplained_until_ms;
}

/* The count rises first, so it is read after a death is seen. Unless `all`, one that lives is
 * enough. */
static void call_the_roll(bool all)
{
    for (size_t i = watcher.members.count; i--;) {
        enum mw_health health = mw_health_of(&watcher.members.items[i]);
        if (health == MW_ALIVE && !all)
            return;
        if ((health == MW_BEING_KILLED || health == MW_GONE) && has_new_kill()) {
            tell(MW_KILLED, &watcher.members.items[i]);
            watcher.unexplained_until_ms = 0;
        }
        if (health != MW_ALIVE)
            mw_members_remove(&watcher.members, i);
    }
}

int mw_watch_command(char **arguments)
{
    if (!arguments[0] || !arguments[1])
        return MW_STATUS_USAGE;
    let_go_of_the_job();
    watcher.kills = mw_number_at(arguments[1]);
    mw_find_kill_count(&watcher.kills_path);
    mw_cgroup_find(&watcher.cgroup);
    watcher.group_dies_as_one = mw_cgroup_dies_as_one();
    mw_members_start(&watcher.members, mw_number_at(arguments[0]), STDIN_FILENO);
    measure_limit();
    /* At the limit, the kernel would drop this program's own pages first. */
    mlockall(MCL_CURRENT);

    for (uint64_t rolled_ms = 0;;) {
        bool is_urgent = has_new_kill(), is_due = mw_milliseconds() >= watcher.survey_due_ms;
        if (is_urgent || is_due || mw_milliseconds() >= rolled_ms + FAR_TICK_MS) {
            call_the_roll(is_urgent || is_due);
            rolled_ms = mw_milliseconds();
        }
        if (!watcher.members.count || (is_due && !is_urgent))
            survey();
        if (!watcher.members.count)
            return 0;
        bool was_near = watcher.is_near;
        watcher.is_near = is_near();
        if (watcher.is_near && !was_near)
            watcher.survey_due_ms = 0;
        mw_sleep_microseconds(1000 * (uint64_t)(watcher.is_near ? NEAR_TICK_MS : FAR_TICK_MS));
    }
}
