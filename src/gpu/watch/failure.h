/* From a failed allocation to its verdict. Frameworks retry and libraries probe, so a failure is
 * only told once the program has had its chance to recover. */
#pragma once

#include "gpu/watch/history.h"

/* After memweir has done all that it can. `request` is 0 if the call names no size. */
MW_COLD void mw_failure_note(struct mw_card *card, uint64_t request, const char *call);

void mw_failure_note_success(struct mw_card *card, uint64_t size, uint32_t site);
bool mw_failure_is_open(const struct mw_card *card);

/* The process is about to end: tells what is still untold. Safe in a signal handler. */
void mw_failure_conclude(enum mw_process_state state, int status);
