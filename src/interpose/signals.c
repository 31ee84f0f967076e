/* While memweir waits to give a verdict it stands in for fatal signals, which these must not show.
 */
#include "base/signals.h"

#include <signal.h>

#include "interpose/aside.h"
#include "interpose/signals.h"

sighandler_t __sysv_signal(int number, sighandler_t handler);

static __typeof__(sigaction) *next_sigaction(void)
{
    return MW_NEXT(sigaction);
}

static __typeof__(signal) *next_signal(void)
{
    return MW_NEXT(signal);
}

static __typeof__(signal) *next_sysv_signal(void)
{
    return MW_NEXT(__sysv_signal);
}

void mw_find_signal_functions(void)
{
    mw_signals_start();
    next_sigaction();
    next_signal();
    next_sysv_signal();
}

#define CHANGING(number)                                                                     \
    struct mw_signal_change change __attribute__((unused, cleanup(mw_signals_end_change))) = \
        mw_signals_begin_change(number)

MW_EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *previous)
{
    CHANGING(number);

    return next_sigaction()(number, action, previous);
}

MW_EXPORT sighandler_t signal(int number, sighandler_t handler)
{
    CHANGING(number);

    return next_signal()(number, handler);
}

/* What `signal` compiles to in strict ISO C. */
MW_EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler)
{
    CHANGING(number);

    return next_sysv_signal()(number, handler);
}
