/* Device memory that the program gets past the arena: managed, from the driver's pools, through
 * the VMM calls, or as arrays. It is only counted. */
#pragma once

#include "gpu/card/card.h"

enum mw_outside_kind { MW_MANAGED, MW_ARRAY, MW_POOLED, MW_PHYSICAL };

/* Makes a call whose first argument receives the allocation, and counts that. */
CUresult mw_outside_alloc(const struct mw_call *call, int device, uint64_t size,
                          enum mw_outside_kind kind);

/* Makes a call that frees its first argument, and stops counting that. */
CUresult mw_outside_free(const struct mw_call *free_call);

/* Managed memory and arrays end with their context. The other kinds outlive it. */
void mw_outside_forget(const struct mw_context *context);

void mw_outside_each(const struct mw_card *card, mw_block_visitor *visit, void *data);

/* What the driver's pools hold and do not use. */
uint64_t mw_outside_pools_idle(const struct mw_card *card);

/* How much more the process holds if the call gets its `size`: a pool may have it idle. */
uint64_t mw_growth_by(const struct mw_call *call, const struct mw_card *card, uint64_t size);

/* For physical memory, which has no address of its own, `key` is any odd number. */
void mw_outside_add(struct mw_card *card, uint64_t key, uint64_t size, enum mw_outside_kind kind);
void mw_outside_drop(struct mw_card *card, uint64_t key);
