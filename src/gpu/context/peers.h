/* The other contexts that can reach a context's blocks. */
#pragma once

#include "gpu/context/context.h"

/* Work of `user`, which is NULL if it is not tracked, is about to touch the owner's blocks. */
void mw_context_link(struct mw_context *owner, struct mw_context *user);

/* Waits for the context, and for those that reach its blocks. Call it only as a settle. */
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
