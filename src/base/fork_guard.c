#include "base/fork_guard.h"

#include <pthread.h>

#include "base/lock.h"
#include "base/system.h"

/* Either side may hold a lock of the program's that the other needs, so neither waits for ever. */
enum { LONGEST_WAIT_MS = 1000 };

static atomic_uint walks, forks;
static MW_THREAD_LOCAL unsigned depth;

static bool await_zero(atomic_uint *count, uint64_t deadline)
{
    for (unsigned round = 0; *count && mw_milliseconds() < deadline;)
        mw_back_off(&round);
    return !*count;
}

void mw_fork_guard_enter(void)
{
    if (depth++)
        return;
    walks++;
    for (uint64_t deadline = 0; MW_UNLIKELY(forks);) {
        walks--;
        deadline = deadline ? deadline : mw_milliseconds() + LONGEST_WAIT_MS;
        bool has_ended = await_zero(&forks, deadline);
        walks++;
        if (!has_ended)
            break;
    }
}

void mw_fork_guard_leave(void)
{
    if (--depth == 0)
        walks--;
}

/* Other fork handlers may walk, and must not wait for their own fork. */
static void before_fork(void)
{
    forks++;
    if (depth++ == 0)
        await_zero(&walks, mw_milliseconds() + LONGEST_WAIT_MS);
}

static void in_parent(void)
{
    depth--;
    forks--;
}

static void in_child(void)
{
    walks = --depth != 0;
    forks = 0;
}

void mw_fork_guard_start(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}
