/* A last word before a signal ends the process. While it is wanted, memweir stands in for the
 * signals that would, and then has each delivered again just as it came. The program's own calls
 * to sigaction and signal never see that. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Without this call the rest do nothing. */
void mw_signals_start(void);

/* `last_word` runs in the handler. */
void mw_signals_watch(void (*last_word)(int number));
void mw_signals_unwatch(void);

/* One that a handler raises again has lost its facts, and gets those of the thread's last fault. */
struct mw_fault {
    int code;
    uintptr_t address, instruction; /* both 0 if no instruction of this thread has caused it */
    bool is_new;                    /* the kernel has just sent it */
    bool is_fatal;                  /* the program has no handler */
};

/* From now on `observer` comes before the program's handler of that crash signal. It returns
 * whether it has removed the fault, which the program then never sees. */
void mw_signals_observe(int number, bool (*observer)(const struct mw_fault *fault));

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
