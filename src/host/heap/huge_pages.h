/* Transparent huge pages for the heap of large blocks. Guarded by large.c's lock.
 *
 * A huge page turns one touched byte into 2 MiB, which would sink a program with sparse arrays or
 * many small stacks. So only addresses that the program has already filled get them. */
#pragma once

#include "base/compiler.h"

#define MW_HUGE_PAGE (2 * MW_MIB)

/* Looks at the huge pages that a freed block overlaps. */
void mw_huge_pages_promote(uintptr_t heap, uintptr_t start, uintptr_t end);

/* For addresses that have been mapped anew. */
void mw_huge_pages_restore(uintptr_t heap, uintptr_t start, uintptr_t end);
