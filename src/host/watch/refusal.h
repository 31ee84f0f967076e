/* The host has refused memory, and the program lives to see it. Many go on, so the facts are kept
 * and told only if it soon ends badly. */
#pragma once

#include <stddef.h>

void mw_refusal_start(void);

/* After malloc or mmap has failed for lack of memory, with no lock held. */
void mw_refusal_note(size_t request, const void *caller);

/* The process is ending with that status. */
void mw_refusal_conclude(int status);
