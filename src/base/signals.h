/* A last word before a signal ends the process. While it is wanted, memweir stands in for the
 * signals that would, and then has each delivered again just as it came. The program's own calls
 * to sigaction and signal never see that. */
#pragma once

#include <stdbool.h>

/* `last_word` runs in the handler. */
void mw_signals_watch(void (*last_word)(int number));
void mw_signals_unwatch(void);

/* A wait of memweir's must end at SIGINT or SIGTERM even if the program has a handler, as Python
 * does. Returns the count of them so far. Calls nest. */
unsigned mw_signals_watch_interruptions(void);
void mw_signals_unwatch_interruptions(void);
unsigned mw_signals_interruptions(void);

/* Whether the signal comes of the program's own fault, not from outside. */
bool mw_signal_is_crash(int number);

/* Bracket the program's own reading or setting of a signal's action. Safe in a handler. */
struct mw_signal_change {
    int number; /* 0 if memweir has no part in it */
    unsigned long mask;
};
struct mw_signal_change mw_signals_begin_change(int number);
void mw_signals_end_change(const struct mw_signal_change *change);

void mw_signals_after_fork(void);
