/* Device memory that the program gets past the arena: managed, from the driver's pools, through
 * the VMM calls, or as arrays. It is only counted. */
#pragma once

#include "gpu/card/card.h"

enum mw_outside_kind { MW_MANAGED, MW_ARRAY, MW_POOLED, MW_PHYSICAL };

/* For physical memory, which has no address of its own, `key` is any odd number. `context` is the
 * one that it ends with, or NULL. Returns whether more now counts than ever before. */
bool mw_outside_add(struct mw_card *card, uint64_t key, uint64_t size, enum mw_outside_kind kind,
                    const struct mw_context *context);
void mw_outside_label(struct mw_card *card, uint64_t key, uint32_t site);
void mw_outside_drop(struct mw_card *card, uint64_t key);

/* Makes a call that frees `pointer`, and stops counting that. */
CUresult mw_outside_free(const struct mw_call *free_call, uint64_t pointer);

/* Managed memory and arrays end with their context. The other kinds outlive it. */
void mw_outside_forget(const struct mw_context *context);

void mw_outside_each(struct mw_card *card, mw_block_visitor *visit, void *data);
