/* Compiled once for each build of the library: the newest version whose calls it exports. */
#include "driver.h"

const int built_version = BUILT_VERSION;
