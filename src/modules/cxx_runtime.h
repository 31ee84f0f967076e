/* Keeps copies of libstdc++ from clashing. docs/crashes.md tells how they do. */
#pragma once

#include "modules/module_closure.h"

/* Call just before the closure is loaded with these dlopen flags. */
void mw_cxx_runtime_prepare(struct mw_closure *closure, int flags);

/* Loads the closure's libstdc++.so.6 ahead of the rest, if it has one. */
void mw_cxx_runtime_load(const struct mw_closure *closure, int flags);
