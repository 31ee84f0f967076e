/* Checks on memweir's own state. A caller's mistake is a verdict, and never fails one. */
#pragma once

#include <stddef.h>

#include "base/compiler.h"

/* Set by -Dchecks=true. */
#ifndef MW_DEBUG
#define MW_DEBUG 0
#endif

MW_COLD _Noreturn void mw_check_failed(const char *what, const char *file, int line);

/* Always on: for state so corrupt that going on would harm the program's data. */
#define MW_CHECK(condition) \
    (MW_LIKELY(condition) ? (void)0 : mw_check_failed(#condition, __FILE__, __LINE__))

/* Compiled in every build and run in a debug one, so it may be slow. */
#define MW_DEBUG_CHECK(condition) (MW_DEBUG ? MW_CHECK(condition) : (void)0)

/* The same for a walker, which returns the name of a broken invariant or NULL. */
#define MW_DEBUG_WALK(walk)                               \
    do {                                                  \
        const char *broken_ = MW_DEBUG ? (walk) : NULL;   \
        if (broken_)                                      \
            mw_check_failed(broken_, __FILE__, __LINE__); \
    } while (0)
