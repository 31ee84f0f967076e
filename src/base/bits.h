/* A growing set of bits that never calls malloc. Start zeroed. The caller provides the locking. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct mw_bits {
    uint64_t *words;
    size_t capacity; /* in bits */
};

/* False if there is no memory. The other functions stay below what has been reserved. */
bool mw_bits_reserve(struct mw_bits *bits, size_t count);

static inline bool mw_bits_test(const struct mw_bits *bits, size_t at)
{
    return bits->words[at / 64] >> at % 64 & 1;
}

/* Gives [from, to) the value. Returns how many bits that changed. */
size_t mw_bits_fill(struct mw_bits *bits, size_t from, size_t to, bool value);

/* One past the last bit in [from, to) that has the value, or `from` if none has. */
size_t mw_bits_end_of_last(const struct mw_bits *bits, size_t from, size_t to, bool value);
