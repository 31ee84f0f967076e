/* Which look-ups are answered with a hook. Both return MW_NO_ENTRY to leave the answer alone. */
#pragma once

#include "gpu/driver/driver.h"

/* The hooked entry point with this exported name. */
enum mw_entry_id mw_route_for_symbol(const char *symbol);

/* Whether dlsym's answer `found` for that entry point may be replaced for this caller. */
bool mw_route_may_wrap(enum mw_entry_id id, const void *found, const void *caller);

/* The entry point that cuGetProcAddress meant by `found`, if its ABI is one that we know. */
enum mw_entry_id mw_route_for_resolved(const char *base, int version, uint64_t flags, void *found,
                                       const void *caller);
