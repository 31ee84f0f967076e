#include "tool/lost_variables.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tool/common.h"

#define CARRIER "MEMWEIR_INTERNAL_ENVIRONMENT"

void mw_print_lost_environment(void)
{
    char *path = mw_format("/proc/%d/environ", getppid());
    FILE *original = fopen(path, "re");
    char *entry = NULL;
    size_t capacity = 0;

    free(path);
    if (!original)
        return;
    while (getdelim(&entry, &capacity, '\0', original) > 0) {
        char *equals = strchr(entry, '=');
        /* Some glibcs cut the original GLIBC_TUNABLES into one entry for each tunable. */
        if (!equals || equals == entry || mw_starts_with(entry, "glibc."))
            continue;
        *equals = '\0';
        if (getenv(entry))
            continue;
        *equals = '=';
        for (size_t i = 0, length = strlen(entry); i <= length; i++)
            printf("%02x", (unsigned char)entry[i]);
    }
    free(entry);
    (void)fclose(original);
}

void mw_restore_lost_environment(void)
{
    const char *hex = getenv(CARRIER);

    if (!hex)
        return;
    char *entries = mw_new_string(hex);
    size_t length = strlen(hex) / 2;
    for (size_t i = 0; i < length; i++)
        entries[i] = (char)strtoul((char[]){hex[2 * i], hex[2 * i + 1], '\0'}, NULL, 16);
    entries[length] = '\0';
    unsetenv(CARRIER);
    for (char *entry = entries; entry < entries + length;) {
        char *equals = strchr(entry, '='), *next = entry + strlen(entry) + 1;
        if (equals && equals != entry) {
            *equals = '\0';
            mw_export(entry, equals + 1);
        }
        entry = next;
    }
    free(entries);
}
