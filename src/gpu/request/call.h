/* An intercepted call that may need memory, from the first try to its outcome. */
#pragma once

#include "gpu/cache/pressure.h"
#include "gpu/card/outside.h"

/* Makes the call in the pattern of pressure.h, waits if --oom-wait says so, and notes the outcome.
 */
CUresult mw_call_with_retry(const struct mw_call *call, int device, uint64_t size);

/* The same for device memory that is counted under `*key` once the call has succeeded. */
CUresult mw_outside_alloc(const struct mw_call *call, const uint64_t *key, int device,
                          uint64_t size, enum mw_outside_kind kind);

/* Passes on the last `status` of a call. If that is out of memory, a verdict may follow. */
CUresult mw_note_outcome(const struct mw_call *call, CUresult status, int device, uint64_t size);
CUresult mw_note_pinned_outcome(const char *call, CUresult status, uint64_t size);

/* After an allocation that is already counted. Returns its call site. Hold no lock. */
uint32_t mw_note_allocation(struct mw_card *card, uint64_t size, bool from_driver);
