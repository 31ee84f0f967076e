/* The GPU's part of --stats. */
#pragma once

#include <stdbool.h>

#include "base/text.h"

/* Adds the lines of --stats. Returns false if this process has allocated nothing through CUDA. */
bool mw_gpu_describe_stats(struct mw_text *text);
