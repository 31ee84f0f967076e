/* How large a batch would fit. A whole step is replayed, with its scaled tensors at another size.
 * Results are in thousandths of the present batch. */
#pragma once

#include "tensors/steps.h"

/* For a job that is running well. 0 if it cannot be told. */
uint64_t mw_forecast_headroom(const struct mw_steps *steps, uint64_t room);

/* For a step that has failed: sets `batch_permille`, `sample_permille` and MW_HAS_FORECAST from the
 * other facts. `scaled` is all that is live and follows the batch. */
void mw_forecast_failure(const struct mw_steps *steps, uint64_t request, uint64_t scaled,
                         struct mw_tensor_facts *facts);
