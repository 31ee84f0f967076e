/* The kernel refuses a user namespace to a process with a second thread, which may be ours. */
#include <sched.h>

#include "host/heap/purger.h"
#include "interpose/aside.h"

MW_EXPORT int unshare(int flags)
{
    mw_purger_stop();
    return MW_NEXT(unshare)(flags);
}

MW_EXPORT int setns(int file, int type)
{
    mw_purger_stop();
    return MW_NEXT(setns)(file, type);
}
