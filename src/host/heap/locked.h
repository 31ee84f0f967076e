/* mlockall counts every mapped page against RLIMIT_MEMLOCK, and most of memweir's are never used.
 */
#pragma once

#include <stdbool.h>

/* For when the kernel has refused. Locks all of the program's own mappings and what is in use of
 * memweir's, or locks nothing and returns false. */
bool mw_lock_what_is_used(int flags);
