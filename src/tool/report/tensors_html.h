/* The page's lists of what tensors held at their peak, by module and by line. */
#pragma once

#include "tool/report/report.h"

void mw_put_tensor_peak(FILE *out, const struct mw_record *record, const struct mw_device *device);
