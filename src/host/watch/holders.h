/* This process's own largest holders, for its messages and its record. These read files. */
#pragma once

#include "base/text.h"
#include "board/digest.h"
#include "verdict/host.h"

/* Unused ones are zero. */
void mw_own_holders(enum mw_order_by order, struct mw_host_holder *holders, unsigned capacity);

/* Fills in who and when, and then says it. Both need some 30 KiB of stack. */
void mw_identify_failure(struct mw_host_failure *failure);
void mw_say_host_verdict(const struct mw_host_failure *failure);

/* For the recorder, before each write. */
void mw_own_holders_record(struct mw_record *record);

void mw_own_holders_describe_stats(struct mw_text *text);
