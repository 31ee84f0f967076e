/* --free=ordered: the device, not the caller, waits for the work that came before a free. */
#pragma once

#include "gpu/context/context.h"

/* Makes all later work of the current context follow what it has queued. False if the caller must
 * wait instead. Call it only as a settle, like mw_settle(), and not under capture. */
bool mw_order_work(struct mw_context *current);

/* Waits for the work before the latest ordered free. It cannot harm a capture. Call it before a
 * block is unmapped, or can be reached from outside the context. */
bool mw_order_finish(void *owner);
