/* --limit: a ceiling on all that the process holds of a GPU. Hold no lock in these calls. */
#pragma once

#include "gpu/card/card.h"

/* The card's size, if there is no lower limit. */
uint64_t mw_limit_for(uint64_t capacity);
uint64_t mw_limit_of(const struct mw_card *card);

/* How much more the process may take, in whole pages. UINT64_MAX with no limit. */
uint64_t mw_limit_room(struct mw_card *card);

/* Sets `bytes` aside for the driver call that the request is about to make, in place of any earlier
 * claim of its own. False if they do not fit. */
bool mw_limit_claim(struct mw_request *request, uint64_t bytes);

/* Once the memory is counted or the call has failed. `request` may be NULL. */
void mw_limit_end_claim(struct mw_request *request);

/* Measures the memory of the process's contexts and code: starts a query now and then, and uses
 * the answer to the last one. */
void mw_limit_measure(struct mw_card *card);

/* A new context is worth waiting for. These bracket the making of its record; claims wait too. */
void mw_limit_expect_context(struct mw_card *card);
void mw_limit_measure_context(struct mw_card *card);
