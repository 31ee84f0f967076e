/* Edits loaded symbol tables, so that every way of looking up malloc finds one heap. Being first
 * in the global scope is not enough: RTLD_DEEPBIND and a handle of libc both search past it.
 *
 * Both run at start-up, with one thread. Where the kernel refuses the edit, nothing changes. */
#pragma once

#include "base/objects.h"

/* Points the object's definitions of the malloc family at memweir's. */
void mw_repoint(const struct mw_object *object);

/* Does that for another allocator, and withdraws what else it replaces, such as operator new. */
void mw_displace(const struct mw_object *object);
