/* Who holds a GPU's memory at this moment. Hold no lock. */
#pragma once

#include "gpu/watch/history.h"

/* Fills in all but the outcome and the neighbours. `failure` names the call, request and site. */
void mw_snapshot_failure(struct mw_card *card, struct mw_failure *failure);

/* Brings the record's figures up to date, and with `holders` those too. It makes no driver call. */
void mw_snapshot_record(bool holders);
