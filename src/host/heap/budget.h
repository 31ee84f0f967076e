/* The room that the threads' caches and the depot have earned, in bytes. It is small unless the
 * purger's thread is there to take it back from a program that has gone idle. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Each has its own, so that neither starves the other. */
enum mw_budget { MW_BUDGET_THREADS, MW_BUDGET_DEPOT, MW_BUDGETS };

/* All or nothing. */
bool mw_budget_take(enum mw_budget budget, size_t bytes);
void mw_budget_return(enum mw_budget budget, size_t bytes);
