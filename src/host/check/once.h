/* Keeps a fault that comes at each step from filling the log. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* False too once so many have been told that more would only bury them. */
bool mw_is_first_time(uint64_t key);
