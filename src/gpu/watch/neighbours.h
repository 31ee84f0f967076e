/* The other processes in a verdict. */
#pragma once

#include "gpu/driver/nvml.h"
#include "record/record.h"

/* Corrects the failure's figures, if the query has been answered for its GPU. */
void mw_neighbours_apply(const struct mw_nvml_query *query, struct mw_failure *failure);

/* Lists the GPUs in the query, the first time. It calls the driver. */
void mw_neighbours_prepare(struct mw_nvml_query *query);
