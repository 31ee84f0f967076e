#include "arena/bias.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "base/system.h"

/* From Linux 4.14, which is newer than the oldest headers that memweir builds with. */
enum { BARRIER = 1 << 3, REGISTER_FOR_BARRIER = 1 << 4 };
#if !defined(SYS_membarrier) && defined(__x86_64__)
#define SYS_membarrier 324
#elif !defined(SYS_membarrier) && defined(__aarch64__)
#define SYS_membarrier 283
#endif

enum { STUCK_ROUNDS = 1000, STORE_DRAIN_MS = 20 };

static bool membarrier(int command)
{
    MW_KEEP_ERRNO;

    return syscall(SYS_membarrier, command, 0, 0) == 0;
}

void mw_biased_init(struct mw_biased_lock *lock)
{
    lock->may_favour = membarrier(REGISTER_FOR_BARRIER);
}

/* Afterwards the candidate cannot enter, and `inside` shows whether it already has. */
static MW_COLD void end_favour(struct mw_biased_lock *lock)
{
    lock->favoured = NULL;
    if (membarrier(BARRIER))
        return;
    /* A sandbox has closed since we registered. Outwait the other processor's pending stores. */
    lock->may_favour = false;
    for (uint64_t end = mw_milliseconds() + STORE_DRAIN_MS; mw_milliseconds() < end;)
        mw_sleep_microseconds(1000);
}

static void count_turn(struct mw_biased_lock *lock)
{
    void *self = mw_this_thread();

    lock->turns = lock->latest == self ? lock->turns + 1 : 1;
    lock->latest = self;
    if (MW_UNLIKELY(lock->turns == MW_TURNS_TO_FAVOUR) && lock->may_favour &&
        (!lock->candidate || lock->candidate == self)) {
        lock->turns = 0;
        lock->favoured = lock->candidate = self;
    }
}

void mw_biased_lock_plainly(struct mw_biased_lock *lock)
{
    mw_lock(&lock->plain);
    if (lock->favoured)
        end_favour(lock);
    for (unsigned round = 0; MW_UNLIKELY(lock->inside);)
        mw_back_off(&round);
    lock->holds_plain = true;
    count_turn(lock);
}

bool mw_biased_lock_unless_stuck(struct mw_biased_lock *lock)
{
    unsigned round = 0;

    if (!mw_lock_unless_stuck(&lock->plain))
        return false;
    if (lock->favoured && lock->favoured != mw_this_thread())
        end_favour(lock);
    for (int tries = 0; tries < STUCK_ROUNDS; tries++, mw_back_off(&round)) {
        if (!lock->inside) {
            lock->holds_plain = true;
            return true;
        }
    }
    mw_unlock(&lock->plain);
    return false;
}
