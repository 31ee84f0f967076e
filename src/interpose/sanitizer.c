/* For a sanitizer build that inherits memweir from its parent. */
#include <gnu/lib-names.h>
#include <string.h>

#include "base/compiler.h"
#include "base/fork_guard.h"
#include "base/objects.h"

const char *__asan_default_options(void);

/* libasan aborts unless it is the first library, lest another one take its calls. memweir passes
 * them on. ASAN_OPTIONS, and a program's own definition, still come first. */
MW_EXPORT const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}

/* A sanitizer calls dlsym to set up its wrappers, and two that memweir's dlsym needs crash if they
 * are called meanwhile. So memweir has its own, which exports.map keeps private. */
int strcmp(const char *left, const char *right)
{
    while (*left && *left == *right) {
        left++;
        right++;
    }
    return (unsigned char)*left - (unsigned char)*right;
}

/* Needs no lock: the list only changes past the objects that the process started with. */
static void *symbol_in_libc(const char *name)
{
    for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next) {
        struct mw_object object = {.bias = map->l_addr, .dynamic = map->l_ld};
        mw_object_read_tables(&object);
        if (strcmp(object.soname, LIBC_SO) == 0)
            return mw_object_symbol(&object, name);
    }
    return NULL;
}

int dl_iterate_phdr(int (*callback)(struct dl_phdr_info *, size_t, void *), void *data)
{
    /* First called at start-up, before a second thread can exist. */
    static __typeof__(dl_iterate_phdr) *real;

    if (!real)
        real = (__typeof__(real))symbol_in_libc("dl_iterate_phdr");
    /* Every walk of memweir's comes through here, the unwinder's too. */
    mw_fork_guard_enter();
    int result = real ? real(callback, data) : 0;
    mw_fork_guard_leave();
    return result;
}
