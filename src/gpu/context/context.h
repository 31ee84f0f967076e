/* What memweir knows about each CUDA context. Records are never freed, only reused for the same
 * device, so any thread may walk the list without a lock and counters outlive their context.
 * Other folders read the fields, and write them only through functions. */
#pragma once

#include "arena/packed.h"
#include "base/lock.h"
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
    uint64_t capacity;       /* the device's */
    struct mw_card *card;    /* NULL past MW_MOST_DEVICES; set before anyone can find the record */
    atomic_bool created;     /* by cuCtxCreate, so not the primary one */
    atomic_uint attachments; /* by cuCtxAttach */

    struct mw_reasons {
        /* These two are set once, and last until the context itself ends. */
        atomic_bool linked;  /* it may touch another context's blocks, or another its own */
        atomic_bool failing; /* it has a sticky error, which a hit would hide */
        atomic_uint open_captures;
        atomic_uint stacks_owed; /* the next so many requests leave the fast path */
    } reasons;

    /* Made on first use, and kept with their addresses when the record is reused. */
    struct mw_arenas {
        _Atomic(struct mw_packed *) packed;
        atomic_bool cannot_pack;
        struct mw_arena_slot slots[MW_ARENA_SLOTS]; /* device memory first */
    } arenas;

    /* A bit for each device. */
    struct mw_peers {
        _Atomic(uint64_t) users;          /* its linked contexts may have work on these blocks */
        _Atomic(uint64_t) granted;        /* new pages are opened to it */
        _Atomic(uint64_t) reachable_from; /* all pages are */
    } peers;

    struct mw_order {
        struct mw_lock lock; /* held across the record and the wait, neither of which blocks */
        _Atomic(CUevent) event;
        atomic_bool is_impossible; /* the driver is too old */
    } order;

    struct mw_streams {      /* streams.c */
        struct mw_lock lock; /* held across queries, none of which blocks */
        bool has_lost_track;
        atomic_uint count;
        struct mw_stream {
            CUstream stream;
            CUevent remains; /* once it is destroyed: its last work */
        } items[512];
    } streams;

    _Alignas(64) struct mw_gate {
        atomic_bool quiet;
        atomic_uint closing;         /* calls under way that may end the context */
        atomic_uint launching;       /* launches under way */
        atomic_uint spills_settling; /* frees of spilled blocks that are waiting for the context */
        _Atomic(uint64_t) launches;
        _Atomic(uint64_t) busy_peer_frees; /* that could not be cached for that reason */
        _Atomic(void *) quiet_for;         /* the peer whose packed arena holds it quiet */
    } gate;
};

/* Reasons for every context to make the real call. The low bits count open captures. */
enum {
    MW_BYPASS_CAPTURES = (1 << 24) - 1,
    MW_BYPASS_FOR_GOOD = 1 << 24,
    MW_BYPASS_UNTRACKED = 1 << 25, /* a forked child, or no driver any more: touch no lock */
};
extern MW_HIDDEN atomic_uint mw_bypass;
extern MW_HIDDEN _Atomic(struct mw_context *) mw_contexts;

/* Ends caching for good. --stats gives the first reason, which must last. */
void mw_stop_caching(const char *why);
extern MW_HIDDEN _Atomic(const char *) mw_why_not_caching;
void mw_stop_tracking(void);

/* Why no request would be served just now, or NULL. */
const char *mw_why_cache_is_off(void);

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

/* Whether a request may be answered without asking the driver. */
static inline bool mw_context_may_serve(const struct mw_context *context)
{
    return MW_LIKELY(!mw_bypass) && MW_LIKELY(!context->reasons.failing);
}

static inline bool mw_has_several_contexts(void)
{
    const struct mw_context *first = mw_first_context();

    return first && first->next;
}

/* These only look up, and return NULL for a context with no record. See request/enter.h. */

static inline struct mw_context *mw_context_find(CUcontext handle)
{
    MW_EACH_CONTEXT (context)
        if (MW_LIKELY(atomic_load_explicit(&context->handle, memory_order_acquire) == handle))
            return handle ? context : NULL;
    return NULL;
}

struct mw_context *mw_context_current(void);

/* Finds the record, or else reuses or makes one. NULL if there is no memory for that. */
struct mw_context *mw_context_add(CUcontext handle, int device, uint64_t capacity,
                                  struct mw_card *card, const struct mw_upstream *upstream);
void mw_context_note_origin(struct mw_context *context, bool created);
void mw_context_attach(struct mw_context *context);
/* Returns whether that has ended it. */
bool mw_context_detach(struct mw_context *context);

/* Makes the record spare, and forgets all that was true of this context only. */
void mw_context_retire(struct mw_context *context);

void mw_context_owe_stacks(struct mw_context *context, unsigned count);
/* Whether a stack is owed. Uses one up, unless --stacks=all. */
bool mw_context_take_stack(struct mw_context *context);

/* Passes `status` on. A sticky one marks every live context as failing. */
CUresult mw_note_status(CUresult status);

/* The same for a call of memweir's own that has no safe way to fail: it puts the thread's state
 * back, or tells which block a pointer is in. "No such thing" is an answer; an error ends caching.
 */
CUresult mw_rely_on(CUresult status);

void mw_contexts_after_fork(void);
