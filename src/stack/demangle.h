#pragma once

#include <stdbool.h>
#include <stddef.h>

/* "_ZN3app5ModelIfE4growEm" gives "app::Model::grow": no parameters or template arguments. False
 * for C's names, and for what it does not understand or cannot fit. The C++ runtime's own demangler
 * allocates, which a dying process must not. */
bool mw_demangle(const char *symbol, char *name, size_t capacity);
