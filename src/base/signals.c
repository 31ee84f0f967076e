#include "base/signals.h"

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/lock.h"
#include "base/objects.h"

static const int crashes[] = {SIGABRT, SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP};
static const int requests[] = {SIGTERM, SIGINT, SIGHUP, SIGQUIT};

/* Guards the rest, and is held only with all signals blocked. */
static struct mw_lock lock;
static atomic_bool is_watching;
static unsigned waits;
static atomic_uint interruptions;
static struct sigaction programs[SIGTERM + 1];
static void (*say_last_word)(int number);

/* Set by the first watch. */
static _Atomic(__typeof__(&sigaction)) set_action;

static bool is_among(int number, const int *list, size_t count)
{
    while (count && list[count - 1] != number)
        count--;
    return count;
}

bool mw_signal_is_crash(int number)
{
    return is_among(number, crashes, MW_COUNT(crashes));
}

static bool is_covered(int number)
{
    return mw_signal_is_crash(number) || is_among(number, requests, MW_COUNT(requests));
}

/* A handler may well go on, as a JVM's does. One that gives up restores the default first, and we
 * see that, unless abort() or the kernel does it unasked. */
static bool would_be_fatal(int number, const struct sigaction *action)
{
    if (action->sa_handler == SIG_DFL || action->sa_handler == SIG_IGN)
        return action->sa_handler == SIG_DFL;
    return number == SIGABRT || (mw_signal_is_crash(number) && action->sa_flags & SA_RESETHAND);
}

static bool is_wanted(int number, const struct sigaction *action)
{
    return (is_watching && would_be_fatal(number, action)) ||
           (waits && (number == SIGINT || number == SIGTERM) && action->sa_handler != SIG_IGN);
}

static unsigned long enter(void)
{
    unsigned long all = ~0UL, mask;

    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &mask, sizeof mask);
    mw_lock(&lock);
    return mask;
}

static void leave(unsigned long mask)
{
    mw_unlock(&lock);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
}

static void handle(int number, siginfo_t *information, void *context);

static void step_aside(int number)
{
    struct sigaction now;

    if (set_action(number, NULL, &now) == 0 && now.sa_sigaction == handle)
        set_action(number, &programs[number], NULL);
}

static void stand_in(int number)
{
    struct sigaction ours = {.sa_sigaction = handle, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    struct sigaction now;

    sigfillset(&ours.sa_mask);
    if (set_action(number, NULL, &now) == 0 && now.sa_sigaction != handle &&
        is_wanted(number, &now)) {
        /* It is this handler's flag that decides whether a system call is interrupted. */
        ours.sa_flags |= now.sa_flags & SA_RESTART;
        set_action(number, &ours, &programs[number]);
    }
}

static void handle(int number, siginfo_t *information, void *context)
{
    MW_KEEP_ERRNO;
    long thread = syscall(SYS_gettid);

    (void)context;
    interruptions += number == SIGINT || number == SIGTERM;
    if (is_watching && would_be_fatal(number, &programs[number]))
        say_last_word(number);
    unsigned long mask = enter();
    step_aside(number);
    leave(mask);
    /* It is blocked until we return, so the handler or the core dump sees the original state. */
    if (syscall(SYS_rt_tgsigqueueinfo, getpid(), thread, number, information) != 0)
        syscall(SYS_tgkill, getpid(), thread, number);
}

enum { AS_IT_IS = -1 };

static void watch(int watching, int more_waits)
{
    MW_KEEP_ERRNO;

    if (!set_action)
        set_action = (__typeof__(&sigaction))mw_next_symbol("sigaction");
    if (!set_action)
        return;
    unsigned long mask = enter();
    if (watching != AS_IT_IS)
        is_watching = watching;
    waits += (unsigned)more_waits;
    for (int number = 1; number <= SIGTERM; number++) {
        if (!is_covered(number))
            continue;
        if (!is_wanted(number, &programs[number]))
            step_aside(number);
        stand_in(number);
    }
    leave(mask);
}

void mw_signals_watch(void (*last_word)(int number))
{
    say_last_word = last_word;
    if (!is_watching)
        watch(true, 0);
}

void mw_signals_unwatch(void)
{
    watch(false, 0);
}

unsigned mw_signals_watch_interruptions(void)
{
    unsigned before = interruptions;

    watch(AS_IT_IS, 1);
    return before;
}

void mw_signals_unwatch_interruptions(void)
{
    watch(AS_IT_IS, -1);
}

unsigned mw_signals_interruptions(void)
{
    return interruptions;
}

struct mw_signal_change mw_signals_begin_change(int number)
{
    if (MW_LIKELY(!set_action) || !is_covered(number))
        return (struct mw_signal_change){0};
    MW_KEEP_ERRNO;
    struct mw_signal_change change = {number, enter()};
    step_aside(number);
    return change;
}

void mw_signals_end_change(const struct mw_signal_change *change)
{
    if (!change->number)
        return;
    MW_KEEP_ERRNO;
    if (is_watching || waits)
        stand_in(change->number);
    leave(change->mask);
}

void mw_signals_after_fork(void)
{
    if (!set_action)
        return;
    mw_unlock(&lock);
    watch(false, -(int)waits);
}
