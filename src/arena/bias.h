/* The arena's lock. A cache hit takes it three times, and three atomic exchanges would cost as much
 * as the rest of the hit. So a thread that has long had it to itself is favoured, and enters with
 * plain loads and stores. Any other thread ends the favour first, and pays for both sides' fences
 * with one membarrier(2). Where the kernel refuses that call, no thread is favoured. */
#pragma once

#include "base/lock.h"

/* The turns in a row that earn the favour. They take far longer than ending it does. */
enum { MW_TURNS_TO_FAVOUR = 1 << 14 };

struct mw_biased_lock {
    _Atomic(void *) favoured; /* NULL or `candidate`; written under `plain` */
    atomic_bool inside;       /* written only by `candidate` */
    bool holds_plain;         /* how the holder came in */
    struct mw_lock plain;     /* guards the rest */
    bool may_favour;
    unsigned turns; /* in a row, by `latest` */
    void *latest;
    void *candidate; /* set once: a second one could overwrite the first one's `inside` */
};

/* Unique among living threads. */
static inline void *mw_this_thread(void)
{
#if defined(__x86_64__)
    void *pointer; /* GCC has the builtin here only from version 11 */
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
#else
    return __builtin_thread_pointer();
#endif
}

/* `lock` starts zeroed. */
void mw_biased_init(struct mw_biased_lock *lock);

/* Takes the lock if this thread is favoured. */
MW_INLINE bool mw_biased_enter(struct mw_biased_lock *lock)
{
    if (MW_UNLIKELY(atomic_load_explicit(&lock->favoured, memory_order_relaxed) !=
                    mw_this_thread()))
        return false;
    atomic_store_explicit(&lock->inside, true, memory_order_relaxed);
    /* The other thread's membarrier makes this a full fence: it sees us, or we see it. */
    atomic_signal_fence(memory_order_seq_cst);
    if (MW_LIKELY(atomic_load_explicit(&lock->favoured, memory_order_acquire)))
        return true;
    atomic_store_explicit(&lock->inside, false, memory_order_release);
    return false;
}

void mw_biased_lock_plainly(struct mw_biased_lock *lock);

MW_INLINE void mw_biased_lock(struct mw_biased_lock *lock)
{
    if (MW_UNLIKELY(!mw_biased_enter(lock)))
        mw_biased_lock_plainly(lock);
}

/* For a reader that may be a signal handler on top of the holder: gives up after about 0.1 s. */
bool mw_biased_lock_unless_stuck(struct mw_biased_lock *lock);

MW_INLINE void mw_biased_unlock(struct mw_biased_lock *lock)
{
    if (MW_LIKELY(!lock->holds_plain)) {
        atomic_store_explicit(&lock->inside, false, memory_order_release);
    } else {
        lock->holds_plain = false;
        mw_unlock(&lock->plain);
    }
}
