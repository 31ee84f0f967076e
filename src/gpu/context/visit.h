/* Brackets driver calls that memweir makes on its own behalf: the context is made current, and the
 * thread's capture mode relaxed so that they cannot invalidate anyone's capture. */
#pragma once

#include "gpu/context/context.h"

struct mw_visit {
    bool pushed;
    int capture_mode;
};
bool mw_visit_begin(struct mw_visit *visit, const struct mw_context *context);
/* The same for any context of the device, which it returns. NULL if there is none. */
struct mw_context *mw_visit_device(struct mw_visit *visit, int device);
/* The same for calls on mapped memory, which work even if the context is ending. */
void mw_visit_for_memory(struct mw_visit *visit, const struct mw_context *context);
void mw_visit_end(struct mw_visit *visit);

/* The driver's own free and total memory on the context's device. */
bool mw_context_memory(const struct mw_context *context, size_t *available, size_t *total);

/* Undoes a push of memweir's own. */
void mw_context_pop(void);
