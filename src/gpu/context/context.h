/* What memweir knows about each CUDA context. Records are never freed, only reused for the same
 * device, so any thread may walk the list without a lock and counters outlive their context. */
#pragma once

#include "arena/packed.h"
#include "base/lock.h"
#include "gpu/context/gate.h"
#include "gpu/context/order.h"
#include "gpu/driver/driver.h"

/* One for each combination of cuMemHostAlloc's three flags, and one for cuMemAllocHost. */
enum { MW_PINNED_KINDS = 9, MW_ARENA_SLOTS = 1 + MW_PINNED_KINDS };

/* An arena and the kind of memory that it holds. The upstream's `owner`. */
struct mw_arena_slot {
    _Atomic(struct mw_arena *) arena; /* a pinned one is made on first use */
    struct mw_context *context;
};

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the gate has a cache line to itself
struct mw_context {
    _Atomic(CUcontext) handle; /* NULL while the record is spare */
    struct mw_context *next;
    int device;
    uint64_t capacity; /* the device's */

    /* Each of these is set once, and ends caching until the context itself ends. */
    atomic_bool captured; /* a graph may hold pointers that were freed since */
    atomic_bool linked;   /* another context's work may touch its blocks */
    atomic_bool failing;  /* it has a sticky error, which a hit would hide */

    atomic_uint requests_to_note; /* the next so many leave the fast path, for a stack */
    _Atomic(struct mw_card *) card;

    atomic_bool created; /* by cuCtxCreate, so not the primary one */
    atomic_bool has_non_blocking_streams;
    atomic_uint open_captures;

    struct mw_arena_slot slots[MW_ARENA_SLOTS]; /* device memory first */

    /* Made on first use, and kept with its addresses when the record is reused. */
    _Atomic(struct mw_packed *) packed;
    atomic_bool cannot_pack;
    atomic_uint attachments; /* by cuCtxAttach */
    /* A bit for each device: its linked contexts may have work on this one's blocks; new pages are
     * opened to it; all pages are. */
    _Atomic(uint64_t) user_devices, granted_devices, reachable_from;

    struct mw_order order;

    struct mw_lock pitch_lock;
    struct mw_table pitches;

    _Alignas(64) struct mw_gate gate;
};

/* Reasons for every context to make the real call. The low bits count open captures. */
enum {
    MW_BYPASS_CAPTURES = (1 << 24) - 1,
    MW_BYPASS_FOR_GOOD = 1 << 24,
    MW_BYPASS_UNTRACKED = 1 << 25, /* a forked child, or no driver any more: touch no lock */
};
extern MW_HIDDEN atomic_uint mw_bypass;
extern MW_HIDDEN _Atomic(struct mw_context *) mw_contexts;

static inline bool mw_gpu_is_tracked(void)
{
    return !(atomic_load_explicit(&mw_bypass, memory_order_relaxed) & MW_BYPASS_UNTRACKED);
}

static inline struct mw_context *mw_first_context(void)
{
    return mw_gpu_is_tracked() ? atomic_load_explicit(&mw_contexts, memory_order_acquire) : NULL;
}

#define MW_EACH_CONTEXT(context) \
    for (struct mw_context * (context) = mw_first_context(); (context); (context) = (context)->next)

static inline struct mw_arena *mw_device_arena(const struct mw_context *context)
{
    return atomic_load_explicit(&context->slots[0].arena, memory_order_relaxed);
}

/* These three cover both arenas. */
struct mw_arena_stats mw_device_stats(const struct mw_context *context);
void mw_device_each(const struct mw_context *context, mw_block_visitor *visit, void *data);
bool mw_device_is_settling(const struct mw_context *context);

/* Whether a request may be answered without asking the driver. */
static inline bool mw_context_may_serve(const struct mw_context *context)
{
    return MW_LIKELY(!mw_bypass) && MW_LIKELY(!context->failing);
}

/* Whether a freed block may be kept. */
static inline bool mw_context_may_cache(const struct mw_context *context)
{
    return mw_context_may_serve(context) && MW_LIKELY(!context->captured) &&
           MW_LIKELY(!context->linked);
}

/* These return NULL if there is no such context, or none that can be tracked. */

static inline struct mw_context *mw_context_find(CUcontext handle)
{
    MW_EACH_CONTEXT (context)
        if (MW_LIKELY(atomic_load_explicit(&context->handle, memory_order_acquire) == handle))
            return handle ? context : NULL;
    return NULL;
}

/* Finds the record or makes one. */
struct mw_context *mw_context_for(CUcontext handle);
struct mw_context *mw_context_register(CUcontext handle, int device);

MW_INLINE struct mw_context *mw_current_context(void)
{
    CUcontext answer;

    if (MW_UNLIKELY(!mw_gpu_is_tracked() || MW_DRIVER(cuCtxGetCurrent)(&answer) != CUDA_SUCCESS))
        return NULL;
    CUcontext handle = answer; /* a copy that can stay in a register */
    struct mw_context *context = atomic_load_explicit(&mw_contexts, memory_order_acquire);
    for (; MW_LIKELY(context) && MW_LIKELY(handle); context = context->next)
        if (MW_LIKELY(atomic_load_explicit(&context->handle, memory_order_acquire) == handle))
            return context;
    return mw_context_for(handle);
}

/* Makes the record spare. Its blocks must have been dropped. */
void mw_context_retire(struct mw_context *context);

/* Work of `user`, which is NULL if it is not tracked, is about to touch the owner's blocks. */
void mw_context_link(struct mw_context *owner, struct mw_context *user);

/* The call's stream argument, with the per-thread meaning of 0 spelt out. */
CUstream mw_stream_of(const struct mw_call *call, int argument);

/* Passes `status` on. A sticky one marks every live context as failing. */
CUresult mw_note_status(CUresult status);

/* Undoes a push of memweir's own. */
void mw_context_pop(void);

/* mw_gate_settle() for a context that is known to be current. */
static inline bool mw_settle_current(void *current)
{
    struct mw_context *context = current;
    uint64_t launches = atomic_load_explicit(&context->gate.launches, memory_order_relaxed);

    if (MW_UNLIKELY(!mw_context_may_cache(context)))
        return false;
    CUresult status = MW_DRIVER(cuCtxSynchronize)();
    if (MW_UNLIKELY(status != CUDA_SUCCESS)) {
        mw_note_status(status);
        return false;
    }
    atomic_store_explicit(&context->gate.launches_awaited, launches, memory_order_relaxed);
    return true;
}

/* Brackets driver calls that memweir makes on its own behalf: the context is made current, and the
 * thread's capture mode relaxed so that they cannot invalidate anyone's capture. */
struct mw_visit {
    bool pushed;
    int capture_mode;
};
bool mw_visit_begin(struct mw_visit *visit, const struct mw_context *context);
/* The same for any context of the device, which it returns. NULL if there is none. */
struct mw_context *mw_visit_device(struct mw_visit *visit, int device);
/* The same for calls on mapped memory, which work even if the context is ending. */
void mw_visit_for_memory(struct mw_visit *visit, const struct mw_context *context);
void mw_visit_end(struct mw_visit *visit);

/* The driver's own free and total memory on the context's device. */
bool mw_context_memory(const struct mw_context *context, size_t *available, size_t *total);

void mw_contexts_after_fork(void);
