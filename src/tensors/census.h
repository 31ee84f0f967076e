/* Reads a book for a verdict or a record. One lock must cover all calls, for any book. */
#pragma once

#include "tensors/book.h"

/* Walks every live tensor. `failure` has its tensors' `request` and `room`, and `asker` is the
 * request's own origin. It sets the rest of `tensors`, and the growth. */
void mw_census_failure(const struct mw_book *book, const struct mw_birth *asker,
                       struct mw_failure *failure);

/* The largest, at the peak or now. Returns how many there are. */
uint32_t mw_census_holders(const struct mw_book *book, uint32_t device,
                           struct mw_tensor_holder *holders, uint32_t capacity);
