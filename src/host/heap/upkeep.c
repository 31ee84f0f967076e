#include "host/heap/upkeep.h"

#include <pthread.h>

#include "arena/allowance.h"
#include "base/lock.h"
#include "base/system.h"
#include "host/heap/jemalloc.h"

#define BASE (8 * MW_MIB)
/* What one kind may keep while the other grows. */
#define SLACK (2 * MW_MIB)
#define WORTH_A_TIMER (4 * MW_MIB)
#define WORTH_A_SECOND_THREAD (32 * MW_MIB)

enum { PERIOD_MS = 8000, REGRET_WEIGHT = 2 };

MW_THREAD_LOCAL ptrdiff_t mw_upkeep_balance;
atomic_bool mw_upkeep_wants_timer, mw_upkeep_has_timer, mw_program_has_threads;

/* Only ever tried, so a signal handler or a forked child never waits for it. */
static struct mw_lock lock;

static struct {
    bool is_managed;
    /* Freed and not taken again. It is too high by what lies in slabs that are partly in use. */
    atomic_size_t idle;
    size_t least_idle; /* in this period */
    struct mw_allowance allowance;
    /* How far each kind has grown since the other last did. */
    size_t own_growth, large_growth;
} small;

static void note_surplus(size_t bytes)
{
    if (bytes > (mw_program_has_threads ? WORTH_A_TIMER : WORTH_A_SECOND_THREAD))
        mw_upkeep_want_timer();
}

void mw_upkeep_purge(void)
{
    small.idle = 0;
    mw_je_command("arena." MW_JE_ALL_ARENAS ".purge");
}

/* Returns how many bytes the large heap must give up. */
static size_t note_taken(size_t bytes)
{
    size_t idle = small.idle, growth = mw_excess(bytes, idle);

    small.idle = mw_excess(idle, bytes);
    small.least_idle = mw_min(small.least_idle, small.idle);
    if (!growth)
        return 0;
    mw_allowance_note_miss(&small.allowance, growth, UINT64_MAX);
    small.large_growth = 0;
    small.own_growth += growth;
    size_t owed = small.own_growth > SLACK ? small.own_growth : 0;
    small.own_growth -= owed;
    return owed;
}

/* Returns whether to purge. */
static bool note_freed(size_t bytes)
{
    size_t idle = small.idle += bytes;
    bool is_over = idle > small.allowance.base + small.allowance.earned;

    small.allowance.regret += is_over ? idle : 0;
    note_surplus(is_over ? 0 : mw_excess(idle, small.allowance.base));
    return is_over;
}

void mw_upkeep_report(void)
{
    ptrdiff_t balance = mw_upkeep_balance;

    if (!mw_try_lock(&lock))
        return;
    mw_upkeep_balance = 0;
    size_t owed = balance > 0 ? note_taken((size_t)balance) : 0;
    bool purges = balance < 0 && small.is_managed && note_freed((size_t)-balance);
    mw_unlock(&lock);
    if (owed)
        mw_large_release(owed);
    if (purges)
        mw_upkeep_purge();
}

void mw_upkeep_note_large(struct mw_large_effect effect)
{
    note_surplus(effect.surplus);
    if (!effect.grown || small.idle <= SLACK || !mw_try_lock(&lock))
        return;
    /* A purge takes all, so it waits until the growth is worth that. */
    small.large_growth += effect.grown;
    bool purges = small.large_growth > mw_min(small.idle / 2, BASE);
    if (purges)
        small.large_growth = 0;
    mw_unlock(&lock);
    if (purges)
        mw_upkeep_purge();
}

bool mw_upkeep_expire(void)
{
    bool purges = false;

    mw_upkeep_report();
    if (!mw_try_lock(&lock))
        return true;
    if (mw_allowance_renew(&small.allowance, mw_milliseconds())) {
        /* Where much is in use each period, jemalloc's own decay finds the rest. */
        size_t unused = mw_min(small.least_idle, small.idle);
        purges = unused > small.idle / 2;
        mw_allowance_forfeit(&small.allowance, unused);
        small.least_idle = purges ? 0 : small.idle;
    }
    mw_unlock(&lock);
    if (purges)
        mw_upkeep_purge();
    else
        mw_je_command("arena." MW_JE_ALL_ARENAS ".decay");
    return small.idle > SLACK;
}

void mw_upkeep_before_fork(void)
{
    if (small.idle > SLACK)
        mw_upkeep_purge();
}

static void unlock(void)
{
    mw_unlock(&lock);
}

void mw_upkeep_start(bool learns)
{
    small.is_managed = true;
    small.allowance = (struct mw_allowance){.base = BASE,
                                            .period_ms = PERIOD_MS,
                                            .period_start_ms = mw_milliseconds(),
                                            .weight = learns ? REGRET_WEIGHT : 0};
    pthread_atfork(NULL, NULL, unlock);
}
