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

MW_THREAD_LOCAL size_t mw_upkeep_taken, mw_upkeep_freed;
atomic_bool mw_upkeep_wants_timer, mw_upkeep_has_timer, mw_program_has_threads;

static struct mw_lock lock = {.rank = MW_RANK_ONLY_TRIED};

static struct {
    bool is_managed;
    /* Freed and not taken again. It is too high by what lies in slabs that are partly in use. */
    atomic_size_t idle;
    size_t least_idle; /* in this period */
    struct mw_allowance allowance;
    /* How far each kind has grown since the other last did. */
    size_t own_growth, large_growth;
    size_t unaudited, audit_step, peak_active, peak_held;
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

/* jemalloc does not join the free slabs of one size into those of another, so it can grow while it
 * holds many. Only its statistics show that. They are slow, so they are read less while all is
 * well. */
static bool audit_finds_waste(size_t taken)
{
    if ((small.unaudited += taken) < small.audit_step)
        return false;
    mw_je_refresh_statistics();
    size_t page = mw_je_statistic("arenas.page"), active = mw_je_statistic("stats.active");
    size_t dirty = mw_je_statistic("stats.arenas." MW_JE_ALL_ARENAS ".pdirty") * page;
    bool is_growing = active + dirty > small.peak_held + SLACK;

    small.peak_active = mw_max(small.peak_active, active);
    small.peak_held = mw_max(small.peak_held, active + dirty);
    small.unaudited = 0;
    size_t shortest = mw_max(2 * SLACK, small.peak_active / 16);
    small.audit_step = is_growing ? shortest : mw_min(2 * small.audit_step + SLACK, 16 * shortest);
    bool is_waste = active + dirty > small.peak_active + small.peak_active / 8 + BASE;
    if (is_waste)
        small.peak_held = active;
    return is_waste;
}

/* Returns whether to purge. */
static bool note_freed(size_t bytes)
{
    size_t idle = atomic_fetch_add(&small.idle, bytes) + bytes;
    bool is_over = idle > small.allowance.base + small.allowance.earned;

    small.allowance.regret += is_over ? idle : 0;
    note_surplus(is_over ? 0 : mw_excess(idle, small.allowance.base));
    return is_over;
}

void mw_upkeep_report(void)
{
    size_t taken = mw_upkeep_taken;
    ptrdiff_t balance = (ptrdiff_t)(taken - mw_upkeep_freed);

    if (!mw_try_lock(&lock))
        return;
    mw_upkeep_taken = mw_upkeep_freed = 0;
    size_t owed = balance > 0 ? note_taken((size_t)balance) : 0;
    bool purges = small.is_managed && balance < 0 && note_freed((size_t)-balance);
    purges |= small.is_managed && audit_finds_waste(taken);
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

static void in_child(void)
{
    small.allowance.earned = small.allowance.regret = 0;
    mw_unlock(&lock);
}

void mw_upkeep_start(bool learns)
{
    small.is_managed = true;
    small.audit_step = 2 * BASE;
    small.allowance = (struct mw_allowance){.base = BASE,
                                            .period_ms = PERIOD_MS,
                                            .period_start_ms = mw_milliseconds(),
                                            .weight = learns ? REGRET_WEIGHT : 0};
    pthread_atfork(NULL, NULL, in_child);
}
