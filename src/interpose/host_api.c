/* The part of memweir.h that is about the host. */
#include <memweir.h>

#include "base/compiler.h"
#include "host/watch/lookout.h"

MW_EXPORT const char *memweir_start_watcher(void)
{
    return mw_lookout_insist();
}
