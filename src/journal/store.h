/* The file of --record. It is replaced whole, so a kill or a full disk leaves the last good one. */
#pragma once

#include <stdbool.h>

/* Fixes the folder, before the program can change its own. Call it again in a forked child. */
void mw_store_start(const char *folder);

/* Writes the process's own record. It warns of the first failure, and may be called from a signal
 * handler. Unless it `must`, it leaves the work to a thread that is already at it. */
void mw_store_write(bool must);
