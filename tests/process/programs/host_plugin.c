#include "host_plugin.h"

#include "host.h"

/* opaque() prevents tail calls, which would hide these functions from a report. */

void *plugin_allocate(size_t size)
{
    return opaque(malloc(size));
}

void *plugin_resize(void *block, size_t size)
{
    return opaque(realloc(block, size));
}

void plugin_release(void *block)
{
    free(block);
    opaque(NULL);
}

/* The loader runs this before the constructor of a preloaded library. */
__attribute__((constructor)) static void allocate_early(void)
{
    use_the_heap();
}
