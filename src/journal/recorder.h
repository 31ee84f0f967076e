/* --record: when the host is sampled, and when the file is written. Without that option, each of
 * these does nothing. A process that uses no GPU gets no thread for it: its own allocations are the
 * clock. Call them with no lock held. */
#pragma once

#include <stdbool.h>

#include "base/compiler.h"
#include "record/record.h"

/* The command has a file from its start. Its shells and helpers would flood the folder, so any
 * other process has one only once it has something to tell. Call it again in a forked child. */
void mw_recorder_start(bool is_the_command);

/* For a higher layer that has something to add to the record. */
extern MW_HIDDEN void (*mw_recorder_before_writing)(struct mw_record *record);

/* Takes a sample and writes the file, if either is due. `large_blocks` is what malloc has handed
 * out in those, or 0 if the caller cannot tell. */
void mw_recorder_poll(uint64_t large_blocks);

/* Whether mw_recorder_poll() would write the file now, for a caller with more to put in it. */
bool mw_recorder_is_due(void);

/* There is news that a kill must not lose. It is written at once, unless news is frequent. */
void mw_recorder_note_news(void);

void mw_recorder_note_bad_free(const char *call, const char *what);

/* Safe in a signal handler. */
void mw_recorder_finish(enum mw_process_state state, int status);
