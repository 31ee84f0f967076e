#include "base/stack_room.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <ucontext.h>

#include "base/system.h"

/* What glibc gives a thread if the limit is lifted. Threads' TLS comes out of their stacks. */
#define UNLIMITED_SIZE (2 * MW_MIB)

extern void *__libc_stack_end;

static size_t first_size;
static atomic_size_t smallest_size;
static uintptr_t first_thread;
static MW_THREAD_LOCAL uintptr_t signal_stack, signal_stack_size;

void mw_stack_room_start(void)
{
    struct rlimit limit;

    first_thread = (uintptr_t)pthread_self();
    if (getrlimit(RLIMIT_STACK, &limit) != 0)
        return;
    /* Arguments and variables may take a quarter of it. */
    first_size = mw_min(limit.rlim_cur, 8 * MW_MIB) / 4 * 3;
    smallest_size = limit.rlim_cur == RLIM_INFINITY ? UNLIMITED_SIZE : first_size;
}

void mw_stack_room_note_thread(size_t size)
{
    size_t known = smallest_size;

    while (size < known && !atomic_compare_exchange_weak(&smallest_size, &known, size))
        continue;
}

void mw_stack_room_note_signal_stack(const void *bottom, size_t size)
{
    signal_stack = (uintptr_t)bottom;
    signal_stack_size = size;
}

bool mw_stack_has_room(size_t bytes)
{
    /* glibc keeps the descriptor of any thread but the first at the top of its stack. */
    uintptr_t here = (uintptr_t)__builtin_frame_address(0), self = (uintptr_t)pthread_self();
    bool is_first = self == first_thread;
    uintptr_t top = is_first ? (uintptr_t)__libc_stack_end : self;

    if (here - signal_stack < signal_stack_size)
        return here - signal_stack > bytes;
    return here < top && top - here + bytes + 4 * MW_KIB < (is_first ? first_size : smallest_size);
}

static MW_THREAD_LOCAL struct detour {
    ucontext_t away, back;
    void (*run)(void *);
    void *argument;
    char stack[128 << 10];
} * detour;

static void take_detour(void)
{
    detour->run(detour->argument);
}

void mw_on_a_large_stack(void (*run)(void *), void *argument)
{
    MW_KEEP_ERRNO;

    if (detour || !(detour = mw_map(sizeof *detour)))
        return;
    detour->run = run;
    detour->argument = argument;
    getcontext(&detour->away);
    detour->away.uc_stack = (stack_t){.ss_sp = detour->stack, .ss_size = sizeof detour->stack};
    detour->away.uc_link = &detour->back;
    sigfillset(&detour->away.uc_sigmask);
    makecontext(&detour->away, take_detour, 0);
    swapcontext(&detour->back, &detour->away);
    mw_unmap(detour, sizeof *detour);
    detour = NULL;
}
