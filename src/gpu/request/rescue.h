/* --reclaim, then --oom-wait, and whether the turn of --spill has come. It goes around the loop of
 * pressure.h:
 *
 *     struct mw_rescue rescue = mw_rescue_on(device, size);
 *     do
 *         status = all that memweir can do at once;
 *     while (mw_should_wait(&rescue, status));
 */
#pragma once

#include "gpu/card/card.h"

struct mw_rescue {
    int device; /* or MW_CURRENT_DEVICE */
    uint64_t size;
    bool is_helped; /* the caller has had its own chance, if it takes one */
    bool has_reclaimed, has_begun, is_waiting;
    unsigned interruptions, puzzles;
    uint64_t began_ms, next_line_ms;
};

static inline struct mw_rescue mw_rescue_on(int device, uint64_t size)
{
    return (struct mw_rescue){.device = device, .size = size};
}

/* Returns true after reclaiming, or after a moment's sleep for as long as waiting may help. */
bool mw_rescue_wait(struct mw_rescue *rescue, CUresult status);

static inline bool mw_should_wait(struct mw_rescue *rescue, CUresult status)
{
    return MW_UNLIKELY(status == CUDA_ERROR_OUT_OF_MEMORY || rescue->is_waiting) &&
           mw_rescue_wait(rescue, status);
}

/* Set while a framework that was refused has yet to get its memory. Clear it when it has. */
extern MW_HIDDEN MW_THREAD_LOCAL bool mw_thread_was_refused;
