/* Whether a context has work pending. Before 12.5 there is no query for a whole context: the legacy
 * stream speaks for all blocking streams, and the others are listed here. */
#pragma once

#include "gpu/context/context.h"

/* Never blocks. A capture must be unable to begin meanwhile: see gate.h. */
bool mw_context_is_idle(struct mw_context *context);

/* For a non-blocking stream of the current context. */
void mw_streams_add(struct mw_context *context, CUstream stream);

/* Before the driver destroys any stream. Its work may go on after that. */
void mw_streams_remove(CUstream stream);

/* The context has ended, and they with it. */
void mw_streams_forget(struct mw_context *context);
