/* How many idle bytes a heap of pages may keep: a base, and what the program has earned by asking
 * again for pages that were given back. The owner provides the locking and the clock. */
#pragma once

#include <stdbool.h>

#include "base/compiler.h"

struct mw_allowance {
    uint64_t base, earned;
    uint64_t regret; /* given back for being over the allowance, and not asked for again */
    uint64_t period_ms, period_start_ms;
    unsigned weight; /* what a byte of regret earns; at 0 the base is all */
};

/* The program needs `bytes` that were not idle. Never more than `most` is earned. */
static inline void mw_allowance_note_miss(struct mw_allowance *allowance, uint64_t bytes,
                                          uint64_t most)
{
    uint64_t asked_again = mw_min(bytes, allowance->regret);

    allowance->regret -= asked_again;
    allowance->earned = mw_min(allowance->earned + allowance->weight * asked_again, most);
}

/* Starts a new period if this one is over. Regret lasts no longer than its period. */
static inline bool mw_allowance_renew(struct mw_allowance *allowance, uint64_t now_ms)
{
    if (now_ms - allowance->period_start_ms <= allowance->period_ms)
        return false;
    allowance->regret = 0;
    allowance->period_start_ms = now_ms;
    return true;
}

/* `bytes` have lain idle for a whole period, so they were not needed. */
static inline void mw_allowance_forfeit(struct mw_allowance *allowance, uint64_t bytes)
{
    allowance->earned = mw_excess(allowance->earned, bytes);
}
