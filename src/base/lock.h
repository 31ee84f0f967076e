/* A lock for sections of a few dozen instructions. Unlocking is a plain store, zero is unlocked,
 * and a forked child may reset it, none of which holds for a pthread mutex. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "base/compiler.h"

struct mw_lock {
    atomic_bool held;
};

/* One step of waiting for another thread: spins at first, then sleeps. `*round` starts at 0. */
void mw_back_off(unsigned *round);

void mw_lock_contended(struct mw_lock *lock);

static inline void mw_lock(struct mw_lock *lock)
{
    if (MW_UNLIKELY(atomic_exchange_explicit(&lock->held, true, memory_order_acquire)))
        mw_lock_contended(lock);
}

static inline bool mw_try_lock(struct mw_lock *lock)
{
    return !atomic_exchange_explicit(&lock->held, true, memory_order_acquire);
}

/* For a reader that may be a signal handler on top of the holder: gives up after about 0.1 s. */
bool mw_lock_unless_stuck(struct mw_lock *lock);

static inline void mw_unlock(struct mw_lock *lock)
{
    atomic_store_explicit(&lock->held, false, memory_order_release);
}
