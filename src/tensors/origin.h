/* Where a tensor comes from, by the calling thread's Python frames and PyTorch's own state. It
 * never waits for the GIL. Hold no lock. */
#pragma once

#include "tensors/birth.h"

void mw_origin_here(struct mw_birth *birth);

bool mw_origin_is_optimizer(void);

/* Whether the outermost module that this thread is running is in eval mode. For a failure only. */
bool mw_origin_is_in_eval(void);
