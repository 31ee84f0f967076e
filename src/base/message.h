/* Everything that memweir says goes to stderr through here. */
#pragma once

#include "base/text.h"

/* Prints the text in one write, each line after "memweir: ". Leaves errno alone. */
void mw_say(const char *format, ...) MW_PRINTF(1, 2);
void mw_say_text(const struct mw_text *text);

/* Keeps a copy of stderr for messages at exit, by when many programs have closed theirs. */
void mw_keep_stderr(void);
