/* --reclaim: before a call fails, PyTorch's cache and the driver's pools give back what is idle. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether the call is worth another try. It takes a few seconds at most. Hold no lock. */
bool mw_reclaim(int device, uint64_t size);
