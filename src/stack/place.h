/* Where the calling thread is, in the two facts that a user needs. Unlike a site it may be taken
 * inside malloc: it opens no file, takes no lock, not even the loader's, and needs little stack. */
#pragma once

#include "record/record.h"

/* Finds what it needs among the objects that the process started with. */
void mw_place_start(void);

/* `address` is in one of this thread's frames, or 0. If it is in libc or libstdc++, the place has
 * their caller where that can be had. Returns a hash of the line alone, or 0 without one. */
uint64_t mw_place_here(struct mw_place *place, uintptr_t address);
