/* --free=ordered: the device, not the caller, waits for the work that came before a free. */
#pragma once

#include "base/lock.h"
#include "gpu/driver/driver.h"

struct mw_order {
    struct mw_lock lock; /* held across the record and the wait, neither of which blocks */
    _Atomic(CUevent) event;
    atomic_bool is_impossible; /* the driver is too old */
};

struct mw_context;

/* Makes all later work of the current context follow what it has queued. False if the caller must
 * wait instead. Call it only as a settle, like mw_gate_settle(), and not under capture. */
bool mw_order_work(struct mw_context *current);

/* Waits for the work before the latest ordered free. It cannot harm a capture. Call it before a
 * block is unmapped, or can be reached from outside the context. */
bool mw_order_finish(struct mw_context *context);
