#pragma once

/* A path to libmemweir.so that LD_PRELOAD can hold. Ends the launcher if there is none. */
const char *mw_preloadable_library(void);
