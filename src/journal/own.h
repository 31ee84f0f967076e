/* This process's own record. It exists from its first use, so most processes never have one. */
#pragma once

#include "base/lock.h"
#include "record/record.h"

/* NULL if there is no memory for it. Site 0 and the empty string are in place. */
struct mw_record *mw_own_record(void);

/* Guards the record, but for sites and strings: sites.c only appends to those, and publishes their
 * counts last. It comes after an arena's lock, and no driver call is made under it. */
extern MW_HIDDEN struct mw_lock mw_record_lock;

/* Notes when the process started. Call it again in the child of a fork. */
void mw_own_record_start(void);

/* Since then. */
uint64_t mw_elapsed_ms(void);
