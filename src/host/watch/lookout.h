/* Compares the process with its limit as it grows. A sizeable one shows its board to others, and
 * one that could be killed starts the watcher. It needs no timer: allocations are its clock. */
#pragma once

#include "host/watch/profile.h"

void mw_lookout_start(void);

/* The heap's size, less what is plainly untouched. */
uint64_t mw_lookout_heap(void);

/* After a sample of that size, with no lock held. */
void mw_lookout_poll(uint64_t request);

/* Starts the watcher however far the limit is. Returns why there is none, or NULL. */
const char *mw_lookout_insist(void);

/* The process is ending by its own will. */
void mw_lookout_finish(void);

/* Why a kill would get no verdict, or NULL. */
const char *mw_lookout_obstacle(void);
