/* Everything that memweir says goes to stderr through here. */
#pragma once

#include "base/text.h"

/* Prints each line whole, after "memweir: " and the rank. Leaves errno alone. Of the ranks that
 * have the same text to say, only a few say it: see turns.h. */
void mw_say(const char *format, ...) MW_PRINTF(1, 2);
void mw_say_text(const struct mw_text *text);

/* For a text that holds an address. Texts with the same subject count as the same. */
void mw_say_about(const struct mw_text *text, const char *subject);

/* For what concerns this process alone, such as a verdict. No rank holds it back. */
void mw_say_always(const struct mw_text *text);

/* Where they go just now, or -1. */
int mw_message_descriptor(void);

/* Keeps a copy of stderr for messages at exit, by when many programs have closed theirs. */
void mw_keep_stderr(void);

/* From now on, descriptor 2 gets messages only while it is the file that it is now, or the one that
 * the program last put there on purpose. Call it again in a forked child. */
void mw_watch_stderr(void);
void mw_note_stderr_redirected(void);
