#include "modules/cxx_names.h"

#include <string.h>

#include "base/compiler.h"

MW_INLINE bool starts(const char *name, const char *prefix)
{
    return strncmp(name, prefix, strlen(prefix)) == 0;
}

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

/* What follows "_ZN" or "_ZNK" in the name of a member, or NULL. */
static const char *scope_of(const char *name)
{
    return starts(name, "_ZN") ? name + 3 + (name[3] == 'K') : NULL;
}

bool mw_name_may_be_std(const char *name)
{
    if (!starts(name, "_Z"))
        return starts(name, "__");
    const char *at = name + 2;
    while (*at >= 'A' && *at <= 'Z' && *at != 'S')
        at++;
    if (starts(name, "_ZTS"))
        at = name + 4 + (name[4] == 'N');
    /* std is abbreviated, and the library's other namespaces have reserved names. */
    return !is_digit(*at) || starts(at + strspn(at, "0123456789"), "__");
}

bool mw_name_is_facet_id(const char *name)
{
    size_t length = strlen(name);

    return (starts(name, "_ZNSt") || starts(name, "_ZGVNSt")) &&
           strcmp(name + length - 4, "2idE") == 0;
}

bool mw_name_is_filesystem(const char *name)
{
    return strstr(name, "St10filesystem") || strstr(name, "St12experimental10filesystem");
}

bool mw_name_is_new_or_delete(const char *name)
{
    return starts(name, "_Znwm") || starts(name, "_Znam") || starts(name, "_ZdlPv") ||
           starts(name, "_ZdaPv");
}

bool mw_name_describes_a_type(const char *name)
{
    return starts(name, "_ZT");
}

/* The length of "St13random_device" or of "St7__cxx1115basic_stringbuf". 0 outside std. */
static size_t class_length(const char *scope)
{
    if (!scope || scope[0] != 'S')
        return 0;
    const char *at = scope + 2;
    for (bool is_namespace = scope[1] == 't'; is_namespace && is_digit(*at);) {
        size_t length = 0;
        while (is_digit(*at))
            length = length * 10 + (size_t)(*at++ - '0');
        is_namespace = starts(at, "__cxx11") || starts(at, "__detail") || starts(at, "_V2");
        at += strnlen(at, length);
    }
    return (size_t)(at - scope);
}

bool mw_name_is_plain_member(const char *name)
{
    size_t length = class_length(scope_of(name));

    return length > 2 && scope_of(name)[length] != 'I';
}

bool mw_names_share_a_class(const char *one, const char *other)
{
    size_t length = class_length(scope_of(one));

    return length && scope_of(other) && strncmp(scope_of(one), scope_of(other), length) == 0;
}

unsigned mw_name_string_abi(const char *name)
{
    const char *scope = scope_of(name);

    if (scope && starts(scope, "St7__cxx1112basic_string"))
        return MW_NEW_STRINGS;
    return scope && starts(scope, "Ss") ? MW_OLD_STRINGS : 0;
}
