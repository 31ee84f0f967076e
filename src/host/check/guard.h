/* --guard: blocks that end at a page which cannot be touched, and whose own pages cannot be once
 * they are freed. Addresses are reused as late as can be. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/text.h"
#include "record/record.h"

extern MW_HIDDEN uintptr_t mw_guard_pool;
extern MW_HIDDEN size_t mw_guard_pool_size; /* 0 if there is none */

static inline bool mw_guard_holds(const void *address)
{
    return (uintptr_t)address - mw_guard_pool < mw_guard_pool_size;
}

void mw_guard_start(void);

/* Zeroed. NULL if this one is not to be guarded. */
void *mw_guard_alloc(size_t size, size_t alignment, const void *caller);

enum mw_guard_state { MW_GUARD_UNUSED, MW_GUARD_LIVE, MW_GUARD_FREED };

/* The places last as long as the process. */
struct mw_guarded {
    enum mw_guard_state state;
    uintptr_t start;
    size_t size;
    const struct mw_place *made, *freed;
};

/* The block that an address in the pool is in or nearest to. It takes no lock. */
struct mw_guarded mw_guard_find(const void *address);

/* False unless a live block starts there. `*overrun` is how far past its end it was written. */
bool mw_guard_free(void *block, const void *caller, size_t *overrun);

/* Lets the access that has faulted go on, for good. */
bool mw_guard_reopen(const void *address);

void mw_guard_describe_stats(struct mw_text *text);
