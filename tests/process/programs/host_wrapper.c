/* A preload in the manner of a profiler: it counts calls and passes them on, through RTLD_NEXT or,
 * with BY_INTERNAL_NAME, through glibc's internal names. */
#include "host.h"

#include <stdatomic.h>

#ifdef BY_INTERNAL_NAME
void *__libc_malloc(size_t size);
void __libc_free(void *block);
#define NEXT(name) __libc_##name
#else
#define NEXT(name) dlsym(RTLD_NEXT, #name)
#endif

static atomic_long calls;

void *malloc(size_t size)
{
    static void *(*next)(size_t);
    if (!next)
        next = NEXT(malloc);
    calls++;
    return next(size);
}

void free(void *block)
{
    static void (*next)(void *);
    if (!next)
        next = NEXT(free);
    next(block);
}

__attribute__((destructor)) static void print_count(void)
{
    dprintf(STDOUT_FILENO, "counted %ld\n", (long)calls);
}
