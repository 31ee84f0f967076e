#include "tool/tunables.h"

#include <stdlib.h>
#include <string.h>

#include "base/static_tls.h"
#include "tool/common.h"

#define VARIABLE "GLIBC_TUNABLES"

/* Takes memweir's part out, with one of the colons beside it. */
static bool remove_own(char *list)
{
    char *start = strstr(list, MW_STATIC_TLS_TUNABLES);
    char *end = start ? start + strlen(MW_STATIC_TLS_TUNABLES) : NULL;

    if (!end || (*end && *end != ':'))
        return false;
    if (*end)
        end++;
    else if (start > list)
        start--;
    memmove(start, end, strlen(end) + 1);
    return true;
}

static bool sizes_static_tls(const char *list)
{
    return strstr(list, "glibc.rtld.optional_static_tls=") || strstr(list, "glibc.rtld.nns=");
}

void mw_set_tunables(bool wanted)
{
    const char *existing = getenv(VARIABLE);
    char *users = mw_new_string(existing ? existing : "");
    bool inherited = remove_own(users);

    if (wanted && !sizes_static_tls(users)) {
        char *list = mw_format(MW_STATIC_TLS_TUNABLES "%s%s", *users ? ":" : "", users);
        mw_export(VARIABLE, list);
        free(list);
    } else if (inherited && *users) {
        mw_export(VARIABLE, users);
    } else if (inherited) {
        unsetenv(VARIABLE);
    }
    free(users);
}
