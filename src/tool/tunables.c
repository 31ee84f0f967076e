#include "tool/tunables.h"

#include <stdlib.h>
#include <string.h>

#include "base/quantity.h"
#include "base/static_tls.h"
#include "tool/common.h"

#define VARIABLE "GLIBC_TUNABLES"
#define OPTIONAL_TLS "glibc.rtld.optional_static_tls="

enum { GLIBC_OPTIONAL_TLS = 512 };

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
    return strstr(list, OPTIONAL_TLS) || strstr(list, "glibc.rtld.nns=");
}

bool mw_is_audited(void)
{
    return !mw_is_blank(getenv("LD_AUDIT"));
}

/* The user's amount is for their modules, so memweir's TLS comes on top. The last value counts. */
static void add_room_for_library(const char *users)
{
    uint64_t amount = GLIBC_OPTIONAL_TLS;

    for (const char *at = users; (at = strstr(at, OPTIONAL_TLS)); at++)
        amount = strtoull(at + strlen(OPTIONAL_TLS), NULL, 0);
    char *list = mw_format("%s:" OPTIONAL_TLS "%lu", users, amount + MW_STATIC_TLS_ROOM);
    mw_export(VARIABLE, list);
    free(list);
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
    } else if (wanted && mw_is_audited()) {
        add_room_for_library(users);
    } else if (inherited && *users) {
        mw_export(VARIABLE, users);
    } else if (inherited) {
        unsetenv(VARIABLE);
    }
    free(users);
}
