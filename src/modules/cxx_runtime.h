/* Keeps copies of libstdc++ from mixing. docs/dev/loader.md tells how they do. */
#pragma once

/* Call it when the loader has bound the modules of a dlopen and has yet to run their constructors,
 * with the loader's lock held. It does nothing if no module is new. */
void mw_cxx_runtime_bind(void);
