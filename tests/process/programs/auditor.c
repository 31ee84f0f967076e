/* An LD_AUDIT module that does nothing, and has a copy of libc as most do. */
#include <link.h>
#include <stdlib.h>

unsigned la_version(unsigned version)
{
    return getenv("AUDITOR_DECLINES") ? 0 : version;
}
