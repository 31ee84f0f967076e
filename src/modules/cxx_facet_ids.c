/* A library of its own, which enters the global scope only when two copies of libstdc++ meet. */
#include "modules/cxx_facet_ids.h"

#include <stddef.h>

#define DEFINE(name) size_t name;
MW_EACH_FACET_ID(DEFINE)
