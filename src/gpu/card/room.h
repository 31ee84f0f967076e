/* The room that the process has on a card, which is what it may take. */
#pragma once

#include "gpu/card/card.h"

/* These bracket a driver call that takes `size` of device memory, for --reserve and --limit. The
 * first says whether it may be made. The second comes once the memory is counted. */
bool mw_begin_allocation(struct mw_request *request, uint64_t size);
void mw_end_allocation(struct mw_request *request);

/* The answer to a call that may not be made: out of memory, unless a capture forbids it anyway. */
CUresult mw_refusal(void);
