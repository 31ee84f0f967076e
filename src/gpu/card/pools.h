/* The driver's stream-ordered pools: whose they are, and how much lies idle in them. */
#pragma once

#include "gpu/card/card.h"

/* `device` may be MW_PINNED_HOST. Remove a pool before the driver destroys it. */
void mw_pool_add(void *handle, int device);
void mw_pool_remove(const void *handle);
int mw_pool_device(const void *handle);

void mw_pools_note_use(struct mw_card *card);

/* What they hold and do not use. */
uint64_t mw_pools_idle(const struct mw_card *card);

/* Has them give that back, as far as its frees are over. Returns how much they gave. */
uint64_t mw_pools_trim(const struct mw_card *card);
