/* Linked into a CUDA program, this prints "lookup NAME FILE" for each driver function that the
 * runtime resolves. It changes no answer. With no device the runtime will not tell by itself. */
#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { FIVE_ARGUMENT_RESOLVER = 12000 };

static void *(*next_dlsym)(void *handle, const char *name);
static int (*next_resolver)(const char *name, void **function, int version, uint64_t flags,
                            void *status);

static int logging_resolver(const char *name, void **function, int version, uint64_t flags,
                            void *status)
{
    int error = next_resolver(name, function, version, flags, status);
    Dl_info owner;

    if (error || !*function || !dladdr(*function, &owner))
        return error;
    printf("lookup %s %s\n", name, owner.dli_fname);
    /* The runtime asks the resolver for itself, and goes on with the answer. */
    if (strcmp(name, "cuGetProcAddress") == 0 && version >= FIVE_ARGUMENT_RESOLVER) {
        next_resolver = *function;
        *function = logging_resolver;
    }
    return error;
}

/* The dlsym that the runtime would have called without this file: a preloaded one, or glibc's. */
static void find_next_dlsym(void)
{
    void *libc = dlopen(LIBDL_SO, RTLD_NOW);
    void *(*libc_dlsym)(void *, const char *) = dlvsym(libc, "dlsym", "GLIBC_2.2.5");

    if (!libc_dlsym)
        libc_dlsym = dlvsym(libc, "dlsym", "GLIBC_2.17");
    next_dlsym = libc_dlsym(RTLD_NEXT, "dlsym");
}

void *dlsym(void *handle, const char *name)
{
    if (!next_dlsym)
        find_next_dlsym();
    /* Built with -O2, this is a tail call, so RTLD_NEXT keeps its meaning for other callers. */
    if (strcmp(name, "cuGetProcAddress_v2") != 0)
        return next_dlsym(handle, name);
    next_resolver = next_dlsym(handle, name);
    return next_resolver ? logging_resolver : NULL;
}
