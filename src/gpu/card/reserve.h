/* Physical memory in pieces: the packed arena's supply, and the stock that --reserve holds.
 *
 * The stock is whatever part of the reserve the process does not hold otherwise. The packed arena
 * takes pieces straight from it. For any other allocation they must first go back to the driver,
 * which a neighbour can see. Hold no lock in these calls. */
#pragma once

#include "gpu/card/card.h"

/* The size of a piece, or 0 if the device has no virtual memory management. */
uint64_t mw_piece_size(struct mw_card *card);

/* Gets all `count` handles of cuMemCreate, or none. Count them as held before taking more. */
CUresult mw_pieces_take(struct mw_request *request, uint64_t *handles, size_t count);

/* For pieces that are unmapped, and no longer counted as held. */
void mw_pieces_give(struct mw_card *card, const uint64_t *handles, size_t count);

/* What --reserve asks for on this GPU, or 0. */
uint64_t mw_reserve_of(const struct mw_card *card);

/* Claims the reserve, the first time. */
void mw_reserve_begin(struct mw_card *card);

/* Brings the stock to its size, after the process's other holdings have changed. */
void mw_reserve_balance(struct mw_card *card);

/* Gives about `bytes` of the stock to the driver, and returns how much that was. */
uint64_t mw_reserve_yield(struct mw_card *card, uint64_t bytes);

/* Without virtual memory management the stock is plain blocks, which end with their context. */
void mw_reserve_forget(const struct mw_context *context);

/* With 1 and then -1, brackets the release of memory that a call is waiting for. */
void mw_reserve_stand_back(struct mw_card *card, int threads);
