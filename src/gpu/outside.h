/* Device memory that the program gets past the arena: managed, from the driver's pools, or through
 * the VMM calls. It is only counted. */
#pragma once

#include "gpu/account.h"

/* Makes a call that frees its first argument, and stops counting that. */
CUresult mw_outside_free(const struct mw_call *free_call);

/* Managed memory ends with its context. The other kinds outlive it. */
void mw_outside_forget(const struct mw_context *context);

void mw_outside_each(const struct mw_account *account, mw_block_visitor *visit, void *data);

/* What the driver's pools hold and do not use. A context of that device must be current. */
uint64_t mw_outside_pools_idle(int device);

/* For physical memory, which has no address of its own, `key` is any odd number. */
void mw_outside_add(struct mw_account *account, uint64_t key, uint64_t size,
                    const struct mw_context *managed_by);
void mw_outside_drop(struct mw_account *account, uint64_t key);
