/* Keeps memweir's own driver calls apart from those of the program that they could harm. Each
 * side announces itself and then looks for the other, so one of the two always gives way.
 *
 *   A context-wide wait would destroy a capture, so begin-capture waits for ours to drain.
 *   An eviction would wait for a kernel, so launches pause while `quiet` is set. */
#pragma once

#include "gpu/context/context.h"

/* Waits for the context's work, as a real free would, or may order it instead. False if a block
 * must not be cached now. Call it only as the settle of one of the context's arenas, which
 * announces the wait. */
bool mw_gate_settle(struct mw_context *context, bool may_order);

/* After a context-wide wait, with the count from before it. */
static inline void mw_gate_note_wait(struct mw_context *context, uint64_t launches)
{
    atomic_store_explicit(&context->gate.launches_awaited, launches, memory_order_relaxed);
}

/* Waits for the context, which is current. */
static inline CUresult mw_gate_wait(struct mw_context *context)
{
    uint64_t launches = atomic_load_explicit(&context->gate.launches, memory_order_relaxed);
    CUresult status = MW_DRIVER(cuCtxSynchronize)();

    if (MW_UNLIKELY(status != CUDA_SUCCESS))
        return mw_note_status(status);
    mw_gate_note_wait(context, launches);
    return CUDA_SUCCESS;
}

/* mw_gate_settle() for a context that is known to be current. */
static inline bool mw_settle_current(void *current)
{
    return mw_context_may_cache(current) && MW_LIKELY(mw_gate_wait(current) == CUDA_SUCCESS);
}

/* Makes a call that begins a capture, once no wait of ours is in its way. With its context unknown
 * and so NULL, the capture stays counted for good, which ends reuse. */
CUresult mw_gate_begin_capture(struct mw_context *context, const struct mw_call *call);
void mw_gate_end_capture(struct mw_context *context);

/* These bracket a call that may draw the context into a capture that is already counted. */
void mw_gate_drain(struct mw_context *context);
void mw_gate_note_captured(struct mw_context *context);

/* These bracket work that waits on every context and must not meet a capture. False if one is open.
 */
bool mw_gate_begin_errand(void);
void mw_gate_end_errand(void);

/* True if the context has no work pending; launches then pause until the end. Never blocks. */
bool mw_gate_begin_quiet(struct mw_context *context);
/* The same for a caller that looks at the linked contexts too. */
bool mw_gate_begin_own_quiet(struct mw_context *context);
void mw_gate_end_quiet(struct mw_context *context);

void mw_gate_note_non_blocking_stream(struct mw_gate *gate);
void mw_gate_begin_launch(struct mw_gate *gate);
void mw_gate_end_launch(struct mw_gate *gate);

void mw_gate_begin_closing(struct mw_gate *gate);
void mw_gate_end_closing(struct mw_gate *gate);
