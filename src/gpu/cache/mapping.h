/* The driver, as the packed arena sees it: addresses, pages and who may reach them. */
#pragma once

#include "gpu/context/context.h"

/* The context's packed arena, made on first use. NULL if its requests go to the blocks arena. */
struct mw_packed *mw_packed_for(struct mw_context *context);

/* Lets the device's kernels use the context's pages, present and future. */
CUresult mw_packed_grant(struct mw_context *owner, int device);
