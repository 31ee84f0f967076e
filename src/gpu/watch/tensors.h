/* A book of PyTorch's tensors for each GPU. Hold no lock in these calls. */
#pragma once

#include "gpu/card/card.h"
#include "record/record.h"

/* `size` is negative for a free, and 0 if only the totals are news. */
void mw_tensors_note(struct mw_card *card, uint64_t address, int64_t size, uint64_t allocated,
                     uint64_t reserved);

/* In PyTorch's cache, when it last said. It is known with --tensors=off too. */
uint64_t mw_tensors_idle(const struct mw_card *card);

enum mw_sight mw_tensors_sight(void);

/* On the thread that was refused, once the card's figures are in `failure`. */
void mw_tensors_describe_failure(struct mw_card *card, uint64_t held_by_torch,
                                 struct mw_failure *failure);

/* Brings the record up to date, and with `holders` those too. It makes no driver call. */
void mw_tensors_publish(bool holders);
