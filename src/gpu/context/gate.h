/* Keeps memweir's own driver calls apart from those of the program that they could harm. Each
 * side announces itself and then looks for the other, so one of the two always gives way.
 *
 *   A context-wide wait would destroy a capture, so begin-capture waits for ours to drain.
 *   An eviction would wait for a kernel, so launches pause while `quiet` is set. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct mw_gate {
    atomic_bool quiet;
    atomic_uint closing;         /* calls under way that may end the context */
    atomic_uint launching;       /* launches under way */
    atomic_uint spills_settling; /* frees of spilled blocks that are waiting for the context */
    /* Equal when no launch has been seen since the last context-wide wait. */
    _Atomic(uint64_t) launches, launches_awaited;
    _Atomic(void *) quiet_for; /* the peer whose packed arena holds it quiet */
};

struct mw_context;

/* Waits for the context's work, as a real free would, or may order it instead. False if a block
 * must not be cached now. Call it only as the settle of one of the context's arenas, which
 * announces the wait. */
bool mw_gate_settle(struct mw_context *context, bool may_order);

/* Call after raising mw_bypass: returns once no wait of ours is in the way of a capture. */
void mw_gate_drain(struct mw_context *context);

/* True if the context has no work pending; launches then pause until the end. Never blocks. */
bool mw_gate_begin_quiet(struct mw_context *context);
/* The same for a caller that looks at the linked contexts too. */
bool mw_gate_begin_own_quiet(struct mw_context *context);
void mw_gate_end_quiet(struct mw_context *context);

void mw_gate_begin_launch(struct mw_gate *gate);
void mw_gate_end_launch(struct mw_gate *gate);

void mw_gate_begin_closing(struct mw_gate *gate);
void mw_gate_end_closing(struct mw_gate *gate);
