/* Keeps copies of libstdc++ from clashing. docs/crashes.md tells how they do. */
#pragma once

#include "modules/module_closure.h"

#define MW_CXX_SONAME "libstdc++.so.6"

/* A file that exports both of these holds a copy: std::locale::classic() and
 * std::numpunct<char>::id. The copy can clash if the id is STB_GNU_UNIQUE. */
#define MW_CXX_CLASSIC "_ZNSt6locale7classicEv"
#define MW_CXX_UNIQUE_ID "_ZNSt8numpunctIcE2idE"

/* Call just before the closure is loaded with these dlopen flags. */
void mw_cxx_runtime_prepare(struct mw_closure *closure, int flags);

/* Loads the closure's libstdc++.so.6 ahead of the rest, if it has one. */
void mw_cxx_runtime_load(const struct mw_closure *closure, int flags);
