/* host_loader local|deep PLUGIN ARGUMENT...: a C program that runs a plugin's main. */
#include "host.h"

int main(int argc, char **argv)
{
    CHECK(argc > 2);
    void *plugin = dlopen(argv[2], RTLD_NOW | (strcmp(argv[1], "deep") ? 0 : RTLD_DEEPBIND));
    CHECK(plugin);
    int (*plugin_main)(int, char **) = symbol(plugin, "main");
    return plugin_main(argc - 2, argv + 2);
}
