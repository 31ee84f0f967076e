/* A correct plugin. Under RTLD_DEEPBIND its malloc and free bind to glibc's,
 * while strdup inside glibc still calls the preloaded malloc. */
#include <stdlib.h>
#include <string.h>

static char *banner;

__attribute__((constructor)) static void start(void)
{
    char *scratch = strdup("plugin");
    banner = strcpy(malloc(32), scratch);
    free(scratch);
}

char *take_banner(void)
{
    return banner;
}

char *extend(char *text)
{
    return strcat(realloc(text, 5000), "+plugin");
}
