/* Takes sites through one helper and through a plugin, and describes the last once it is gone. */
#include <dlfcn.h>
#include <stdio.h>

unsigned probe_site(void);
const char *probe_describe(unsigned number);

static unsigned helper(void)
{
    return probe_site();
}

int main(int count, char **words)
{
    unsigned in_loop[2];

    for (int i = 0; i < 2; i++)
        in_loop[i] = helper();
    if (count != 2 || !in_loop[0] || in_loop[0] != in_loop[1] || helper() == in_loop[0])
        return 1;

    void *plugin = dlopen(words[1], RTLD_NOW);
    unsigned (*call_here)(void **) = dlsym(plugin, "call_here");
    unsigned site = call_here((void *[6]){probe_site});
    dlclose(plugin);
    puts(probe_describe(site));
    return 0;
}
