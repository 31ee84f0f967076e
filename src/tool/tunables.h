#pragma once

#include <stdbool.h>

/* Adds memweir's part to GLIBC_TUNABLES, or takes out what an outer launch added. */
void mw_set_tunables(bool wanted);
