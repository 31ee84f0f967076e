/* A library that is opened with RTLD_DEEPBIND binds to the real loader and the real driver. */
#pragma once

#include "modules/module_closure.h"

/* The first module that could reach the driver past memweir, or NULL. Without section headers, any
 * could. */
const struct mw_module *mw_first_to_reach_the_driver(struct mw_closure *closure);
