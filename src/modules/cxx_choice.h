/* Which file becomes the process's libstdc++.so.6. The first one loaded takes the name for good. */
#pragma once

#include "modules/module_closure.h"

/* Call just before the closure is loaded. If it would bring an older runtime than the program's
 * environment offers, this loads the newer one. */
void mw_cxx_runtime_choose(struct mw_closure *closure);

/* Loads the closure's libstdc++.so.6 ahead of the rest, if it has one and the name is free. */
void mw_cxx_runtime_load(const struct mw_closure *closure);
