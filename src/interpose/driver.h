#pragma once

#include "gpu/driver/driver.h"

/* memweir's own function for a hooked entry point. */
void *mw_hook_for(enum mw_entry_id id);
