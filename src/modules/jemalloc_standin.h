/* libjemalloc.so.2 needs more static TLS than glibc keeps spare, so a module that links to it
 * cannot be dlopened. memweir exports jemalloc's interface, so an empty library will do instead. */
#pragma once

#include "modules/module_closure.h"

/* Call just before the closure is loaded with these dlopen flags. */
void mw_jemalloc_standin_prepare(const struct mw_closure *closure, int flags);
