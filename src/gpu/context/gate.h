/* Keeps memweir's own driver calls apart from those of the program that they could harm. Each
 * side announces itself and then looks for the other, so one of the two always gives way.
 *
 *   A context-wide wait would destroy a capture, so begin-capture waits for ours to drain.
 *   An eviction would wait for a kernel, so launches pause while `quiet` is set. */
#pragma once

#include "gpu/context/context.h"

/* Waits for the context, which is current. */
static inline CUresult mw_gate_wait(void)
{
    CUresult status = MW_DRIVER(cuCtxSynchronize)();

    return MW_LIKELY(status == CUDA_SUCCESS) ? CUDA_SUCCESS : mw_note_status(status);
}

/* Makes a call that begins a capture, once no wait of ours is in its way. With its context unknown
 * and so NULL, the capture stays counted for good, which ends reuse. */
CUresult mw_gate_begin_capture(struct mw_context *context, const struct mw_call *call);
void mw_gate_end_capture(struct mw_context *context);

/* Before a call that may draw the context into a capture that is already counted. */
void mw_gate_drain(struct mw_context *context);

/* These bracket work that waits on every context and must not meet a capture. False if one is open.
 */
bool mw_gate_begin_errand(void);
void mw_gate_end_errand(void);

/* True if the context has no work pending; launches then pause until the end. Never blocks. An
 * eviction needs its peers quiet too: see peers.h. */
bool mw_gate_begin_quiet(struct mw_context *context);
void mw_gate_end_quiet(struct mw_context *context);

void mw_gate_begin_launch(struct mw_gate *gate);
void mw_gate_end_launch(struct mw_gate *gate);

void mw_gate_begin_closing(struct mw_gate *gate);
void mw_gate_end_closing(struct mw_gate *gate);
