/* A lock for sections of a few dozen instructions. Unlocking is a plain store, zero is unlocked,
 * and a forked child may reset it, none of which holds for a pthread mutex. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "base/check.h"

/* A thread may wait for a lock only if all that it holds rank higher. A debug build checks that. */
enum mw_lock_rank {
    MW_RANK_LEAF,         /* nothing is taken under it */
    MW_RANK_JOURNAL,      /* the record's writers */
    MW_RANK_WATCH,        /* a GPU's history and failures */
    MW_RANK_TABLES,       /* the registry of contexts, the tally, and physical memory */
    MW_RANK_SPANS_DRIVER, /* the only locks that may be held across a driver call */
    MW_RANK_ONLY_TRIED,   /* nobody waits for it, so a signal handler may lock on top of it */
    MW_RANKS,
};

struct mw_lock {
    atomic_bool held;
    unsigned char rank;
};

/* How many of each rank this thread holds. Kept in a debug build only. */
extern MW_HIDDEN MW_THREAD_LOCAL unsigned char mw_locks_held[MW_RANKS];

static inline bool mw_holds_only_locks_above(unsigned rank)
{
    for (unsigned at = 0; at <= rank; at++)
        if (mw_locks_held[at])
            return false;
    return true;
}

static inline bool mw_note_locked(const struct mw_lock *lock)
{
    if (MW_DEBUG)
        mw_locks_held[lock->rank]++;
    return true;
}

/* One step of waiting for another thread: spins at first, then sleeps. `*round` starts at 0. */
void mw_back_off(unsigned *round);

void mw_lock_contended(struct mw_lock *lock);

static inline void mw_lock(struct mw_lock *lock)
{
    MW_DEBUG_CHECK(mw_holds_only_locks_above(lock->rank));
    if (MW_UNLIKELY(atomic_exchange_explicit(&lock->held, true, memory_order_acquire)))
        mw_lock_contended(lock);
    mw_note_locked(lock);
}

static inline bool mw_try_lock(struct mw_lock *lock)
{
    return !atomic_exchange_explicit(&lock->held, true, memory_order_acquire) &&
           mw_note_locked(lock);
}

/* For a reader that may be a signal handler on top of the holder: gives up after about 0.1 s. */
bool mw_lock_unless_stuck(struct mw_lock *lock);

static inline void mw_unlock(struct mw_lock *lock)
{
    /* A forked child also unlocks what another thread held. */
    if (MW_DEBUG && mw_locks_held[lock->rank])
        mw_locks_held[lock->rank]--;
    atomic_store_explicit(&lock->held, false, memory_order_release);
}
