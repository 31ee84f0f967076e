/* The room that the process has on a card: what it may take, and what it is told is free. */
#pragma once

#include "gpu/driver/driver.h"

struct mw_card;

/* These bracket a driver call that takes `size` of device memory, for --reserve and --limit. The
 * first says whether it may be made. The second comes once the memory is counted. */
bool mw_begin_allocation(struct mw_card *card, uint64_t size);
void mw_end_allocation(struct mw_card *card);

/* The answer to a call that may not be made: out of memory, unless a capture forbids it anyway. */
CUresult mw_refusal(void);

/* cuMemGetInfo, with the cache and the reserve counted as free, and the limit as the card. */
CUresult mw_memory_info(size_t *available, size_t *total);
