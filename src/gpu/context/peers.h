/* The other contexts that can reach a context's blocks. */
#pragma once

#include "gpu/context/gate.h"

/* Work of `user`, which is NULL if it is not tracked, is about to touch the owner's blocks. */
void mw_context_link(struct mw_context *owner, struct mw_context *user);
void mw_link_all_to(struct mw_context *user);

/* Call the next five only as a settle of one of the owner's arenas, which announces them. */

/* Whether a real free waits for peers is not known, and a wait that the program never had can
 * deadlock NCCL. So they are only asked: if all are idle, both answers agree. */
bool mw_peers_are_idle(struct mw_context *owner);

/* Waits for the context's work, as a real free would, or may order it instead. False if the block
 * must not be cached now. */
bool mw_settle(struct mw_context *context, bool may_order);

/* The same for a context that is known to be current. */
static inline bool mw_settle_current(void *current)
{
    struct mw_context *context = current;

    return mw_context_may_serve(context) && MW_LIKELY(mw_gate_wait() == CUDA_SUCCESS) &&
           (MW_LIKELY(!context->reasons.linked) || mw_peers_are_idle(context));
}

/* Waits for the context and for its peers too, where the call would otherwise fail. */
CUresult mw_wait_for_users(struct mw_context *owner);

/* The same for a block of no arena. Under capture it does not wait, which would destroy the graph.
 */
CUresult mw_settle_spilled(struct mw_context *owner);

/* A quiet spell of the gate, for a context and those too. */
bool mw_users_begin_quiet(void *owner);
void mw_users_end_quiet(void *owner);

/* These bracket the opening of the owner's pages to a device. False if there is no need. */
bool mw_begin_grant(struct mw_context *owner, int device);
void mw_end_grant(struct mw_context *owner, int device, bool succeeded);
