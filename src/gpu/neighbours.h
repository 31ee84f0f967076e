/* The other processes on a GPU, from NVML. That library is slow to start and may hang, so it is
 * loaded only for a verdict, and on a thread of its own. */
#pragma once

#include "gpu/account.h"

/* Returns at once. One query runs at a time, and one thread may use these. */
void mw_neighbours_ask(const struct mw_account *account);

bool mw_neighbours_are_awaited(void);

/* Corrects the failure's figures, if NVML has answered for its GPU. */
void mw_neighbours_apply(struct mw_failure *failure);
