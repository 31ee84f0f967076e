#pragma once

#include <stdbool.h>

/* Adds memweir's part to GLIBC_TUNABLES, or takes out what an outer launch added. */
void mw_set_tunables(bool wanted);

/* Under LD_AUDIT, glibc sizes static TLS before it loads the library, whose own must then fit. */
bool mw_is_audited(void);
