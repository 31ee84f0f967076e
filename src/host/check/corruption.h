/* What --guard says of a fault, and of a guarded block that was misused. */
#pragma once

#include "host/check/guard.h"

void mw_corruption_start(void);

/* The block has just been freed, and had been written that far past its end. */
void mw_report_overrun(const void *block, size_t overrun);

/* A line for where it was allocated, and for where it was freed if it was. */
void mw_add_history(struct mw_text *text, const struct mw_guarded *block);
