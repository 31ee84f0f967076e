#pragma once

#include "gpu/card/card.h"

/* Looks the pitch up, or with `learned` not 0 remembers it. Returns 0 if it is not known. */
size_t mw_pitch_for(struct mw_card *card, size_t width, unsigned element_size, size_t learned);
