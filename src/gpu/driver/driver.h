/* The real driver's entry points, found when first needed. libcuda is never linked. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "base/lock.h"
#include "gpu/driver/abi.h"

enum { MW_NEWEST_KNOWN_VERSION = 13050 };

enum mw_entry_id {
#define MW_CALLED(symbol) MW_ID_##symbol,
#define MW_TYPED(symbol, ...) MW_ID_##symbol,
#define MW_WORDS(symbol, ...) MW_ID_##symbol,
#include "gpu/driver/entries.h"
    MW_ENTRY_COUNT,
    MW_NO_ENTRY = MW_ENTRY_COUNT,
    MW_UNKNOWN_ENTRY, /* it would need a hook, and is newer than this table */
};

struct mw_entry_point {
    const char *symbol;
    const char *base; /* NULL unless it is hooked */
    int since, arity;
};

extern const struct mw_entry_point mw_entry_points[MW_ENTRY_COUNT];
extern MW_HIDDEN _Atomic(void *) mw_driver_slots[MW_ENTRY_COUNT];

/* NULL if the driver is not loaded or lacks it. */
void *mw_driver_find(enum mw_entry_id id);

/* Never NULL: what the driver lacks fails with NOT_INITIALIZED. */
void *mw_driver_find_or_fail(enum mw_entry_id id);

static inline void *mw_driver_entry(enum mw_entry_id id)
{
    void *function = atomic_load_explicit(&mw_driver_slots[id], memory_order_relaxed);

    MW_DEBUG_CHECK(mw_holds_only_locks_above(MW_RANK_SPANS_DRIVER - 1));
    return MW_LIKELY(function) ? function : mw_driver_find_or_fail(id);
}

/* The driver's function behind a typed hook, and one that memweir calls on its own behalf. */
#define MW_REAL(symbol) ((__typeof__(&(symbol)))mw_driver_entry(MW_ID_##symbol))
#define MW_DRIVER(symbol) ((MW_TYPE(symbol) *)mw_driver_entry(MW_ID_##symbol))

/* An intercepted call whose arguments all fit in integer registers or stack words. */
enum { MW_MOST_ARGUMENTS = 11 };
struct mw_call {
    enum mw_entry_id id;
    uintptr_t arguments[MW_MOST_ARGUMENTS];
};

CUresult mw_driver_call(const struct mw_call *call);

/* Whether the entry point reads stream 0 as the per-thread stream. */
bool mw_entry_is_per_thread(enum mw_entry_id id);

/* A stream argument of the call, with the per-thread meaning of 0 spelt out. */
static inline CUstream mw_stream_meant(const struct mw_call *call, uintptr_t stream)
{
    return !stream && mw_entry_is_per_thread(call->id) ? CU_STREAM_PER_THREAD : (CUstream)stream;
}

/* Forgets entry points whose library has been unloaded. True if the driver was one of them. */
bool mw_driver_forget_unloaded(void);

/* Never a valid address. Passing it in place of a cached block gets the driver's own answer for
 * memory that is not allocated, whatever state the thread and its context are in. */
#define MW_UNALLOCATED ((CUdeviceptr)512)
