/* The copies of libstdc++ in the process, and whose code and state each one runs on. A copy is any
 * object that exports the library's locales or its exceptions. The loader's lock guards all this.
 */
#pragma once

#include "base/objects.h"

struct mw_copy {
    struct mw_object object;
    const struct mw_copy *home; /* itself, unless it has been joined to another */
};

/* Takes in the objects from `first` on. Those from `first_idle` on have run no code yet, so their
 * homes may still be chosen. A `first` of 0 forgets the rest. Returns whether a private copy has
 * been joined to the shared one. */
bool mw_copies_update(unsigned first, unsigned first_idle);

/* The libstdc++.so.6 that the loader gives to whoever asks for that name, or NULL. */
const struct mw_copy *mw_shared_copy(void);

/* NULL if the address is in none. */
const struct mw_copy *mw_copy_at(const void *address);

/* Steps through all. Start with NULL. */
const struct mw_copy *mw_next_copy(const struct mw_copy *copy);
