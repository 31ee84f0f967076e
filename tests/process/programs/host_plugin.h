/* A library that allocates and frees on a program's behalf. */
#pragma once

#include <stddef.h>

void *plugin_allocate(size_t size);
void *plugin_resize(void *block, size_t size);
void plugin_release(void *block);
