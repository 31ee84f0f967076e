/* From a failed allocation to its verdict. Frameworks retry and libraries probe, so a failure is
 * only told once the program has had its chance to recover. */
#pragma once

#include "gpu/watch/history.h"

struct mw_refusal {
    const char *call;
    uint64_t request; /* 0 if the call names no size */
    enum mw_refuser refuser;
    uint64_t tensor; /* its size, if PyTorch is about to throw */
};

/* After memweir has done all that it can. */
MW_COLD void mw_failure_note(struct mw_card *card, struct mw_refusal refusal);

/* This thread's last one by the card. Whoever has a use for it clears it. */
extern MW_HIDDEN MW_THREAD_LOCAL struct mw_refusal mw_thread_refusal;

/* cuInit has run out of memory. No retry can succeed, so it is told at once, and only once. */
MW_COLD void mw_failure_note_start(void);

void mw_failure_note_success(struct mw_card *card, uint64_t size, uint32_t site);
bool mw_failure_is_open(const struct mw_card *card);

/* The process is about to end: tells what is still untold. Safe in a signal handler. */
void mw_failure_conclude(enum mw_process_state state, int status);
