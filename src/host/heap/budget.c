#include "host/heap/budget.h"

#include <stdatomic.h>

#include "host/heap/upkeep.h"

enum { WITHOUT_PURGER = 4 << 20, WITH_PURGER = 64 << 20 };

static atomic_size_t taken[MW_BUDGETS];

bool mw_budget_take(enum mw_budget budget, size_t bytes)
{
    size_t before = taken[budget];

    do {
        if (before + bytes > WITH_PURGER)
            return false;
        if (before + bytes > WITHOUT_PURGER && !mw_upkeep_has_timer) {
            /* A little speed is no reason to give a program its second thread. */
            if (mw_program_has_threads)
                mw_upkeep_want_timer();
            return false;
        }
    } while (!atomic_compare_exchange_weak(&taken[budget], &before, before + bytes));
    return true;
}

void mw_budget_return(enum mw_budget budget, size_t bytes)
{
    taken[budget] -= bytes;
}
