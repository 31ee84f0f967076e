/* Passing a call on, for a process whose allocator memweir leaves in place. */
#pragma once

#include <stdatomic.h>

#include "base/objects.h"
#include "host/malloc/choice.h"

#define MW_LOOKED_UP(find, name)                 \
    ({                                           \
        static _Atomic(void *) known;            \
        if (!known)                              \
            known = find(#name);                 \
        (__typeof__(name) *)atomic_load(&known); \
    })

/* The definition that memweir's own hides, and the one that the program's calls reach. */
#define MW_NEXT(name) MW_LOOKED_UP(mw_next_initial_symbol, name)
#define MW_FIRST(name) MW_LOOKED_UP(mw_first_symbol, name)

#define MW_PASS_ON_IF_ASIDE(name, ...)         \
    do {                                       \
        if (mw_host_stands_aside())            \
            return MW_NEXT(name)(__VA_ARGS__); \
    } while (0)
