#include "host/watch/lookout.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/cgroup.h"
#include "base/job.h"
#include "base/lock.h"
#include "base/memory_file.h"
#include "base/process.h"
#include "base/stack_room.h"
#include "base/system.h"
#include "base/text.h"
#include "host/heap/upkeep.h"
#include "host/watch/spawn.h"
#include "stack/python.h"

#define FIRST_LOOK (16 * MW_MIB)
#define WORTH_A_BOARD (64 * MW_MIB)

enum { LOOKS_IN_A_LIMIT = 64, REGROWTH_MS = 100, MOST_FORKS = 64, STACK_NEEDED = 48 << 10 };

/* Guards all below but the atomics. */
static struct mw_lock lock = {.rank = MW_RANK_ONLY_TRIED};
static _Atomic(uint64_t) resident, live_then; /* at the last look */
static _Atomic(uint64_t) step = FIRST_LOOK, highest, looked_ms;
static struct mw_cgroup cgroup;
static uint64_t ceiling, inherited, forks;
static struct mw_memory_file shown;
static bool is_started, has_tried_to_show, has_tried_watcher;
static const char *obstacle;

/* A filter that the process was started under is Docker's, as a rule. It is trusted to let a
 * process start another if the program has threads, or is one that commonly has. */
static bool may_do_more(void)
{
    return !mw_started_under_a_filter || mw_program_has_threads || mw_python_runs() ||
           getpid() == 1;
}

static void show_board(void)
{
    has_tried_to_show = true;
    if (!mw_memory_file_open(&shown, MW_BOARD_NAME, sizeof(struct mw_board))) {
        obstacle = "there is no spare descriptor, or no memory file";
        return;
    }
    struct mw_board *board = shown.pages;
    board->start_ticks = mw_start_ticks(0);
    board->rank = mw_rank();
    board->inherited = inherited;
    mw_profile_mirror(board);
    mw_copy_text(board->magic, sizeof board->magic, MW_BOARD_MAGIC);
}

static bool is_in_danger(uint64_t request)
{
    /* The kernel picks the largest, whoever has grown. But PID 1 would see the watcher as a child.
     */
    if (resident * (1 + forks) >= ceiling / 4 && getpid() != 1)
        return true;
    return mw_max(mw_memory_in_use(&cgroup) + request + forks * resident, mw_profile_live) >=
           ceiling / 4 * 3;
}

static void look(uint64_t request, bool insists)
{
    if (!ceiling) {
        mw_cgroup_find(&cgroup);
        ceiling = cgroup.limit ? cgroup.limit : mw_machine_memory();
    }
    resident = mw_resident_bytes();
    if (!ceiling || has_tried_watcher || !(insists || may_do_more()))
        return;
    bool wants_watcher = insists || is_in_danger(request);
    if (!has_tried_to_show &&
        (wants_watcher || mw_profile_live >= mw_min(WORTH_A_BOARD, ceiling / 16)))
        show_board();
    if (wants_watcher && mw_memory_file_is_open(&shown)) {
        has_tried_watcher = true;
        obstacle = mw_spawn_watcher(shown.descriptor);
    }
}

static void try_to_look(uint64_t request)
{
    if (mw_has_own_filter || !mw_stack_has_room(STACK_NEEDED) || !mw_try_lock(&lock))
        return;
    look(request, false);
    live_then = mw_profile_live;
    highest = mw_max(highest, live_then);
    looked_ms = mw_milliseconds();
    uint64_t usual = mw_max(ceiling / LOOKS_IN_A_LIMIT, MW_MIB);
    step = mw_min(usual, mw_max(FIRST_LOOK, live_then / 4));
    mw_unlock(&lock);
}

void mw_lookout_poll(uint64_t request)
{
    uint64_t live = mw_profile_live;

    if (live < live_then)
        live_then = live;
    /* A temporary comes back to the same height again and again. */
    if (live >= live_then + step &&
        (live >= highest + step || mw_milliseconds() >= looked_ms + REGROWTH_MS))
        try_to_look(request);
}

const char *mw_lookout_insist(void)
{
    MW_KEEP_ERRNO;

    if (!is_started)
        return "memweir does not watch host memory in this process";
    if (mw_has_own_filter)
        return mw_lookout_obstacle();
    if (!mw_stack_has_room(STACK_NEEDED) || !mw_lock_unless_stuck(&lock))
        return "this thread cannot start it just now";
    look(0, true);
    const char *why = obstacle || has_tried_watcher ? obstacle : "/proc cannot be read";
    mw_unlock(&lock);
    return why;
}

uint64_t mw_lookout_heap(void)
{
    return mw_min(atomic_load_explicit(&mw_profile_live, memory_order_relaxed),
                  atomic_load_explicit(&resident, memory_order_relaxed));
}

/* Any page of a forked child may be copied, with no allocation to show it. */
static void in_parent(void)
{
    MW_KEEP_ERRNO;

    if (!ceiling || has_tried_watcher)
        return;
    forks += forks < MOST_FORKS;
    try_to_look(0);
}

static void in_child(void)
{
    MW_KEEP_ERRNO;
    bool had_board = shown.pages;

    mw_unlock(&lock);
    mw_memory_file_close(&shown);
    has_tried_to_show = false;
    forks = 0;
    if (!ceiling || mw_has_own_filter || !mw_stack_has_room(STACK_NEEDED))
        return;
    inherited = mw_proc_number("/proc/self/status", "RssAnon:") * MW_KIB;
    /* The watcher finds it by itself. A daemon outlives that, and starts another when it grows. */
    has_tried_watcher = false;
    if (had_board)
        show_board();
}

void mw_lookout_finish(void)
{
    struct mw_board *board = shown.pages;

    if (board)
        board->has_ended = true;
}

const char *mw_lookout_obstacle(void)
{
    return mw_has_own_filter || !may_do_more() ? "the program filters its system calls" : obstacle;
}

void mw_lookout_start(void)
{
    is_started = true;
    pthread_atfork(NULL, in_parent, in_child);
}
