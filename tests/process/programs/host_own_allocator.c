/* An executable with its own allocator: the four functions that glibc requires, over an array. */
#include "host.h"

#include <gnu/lib-names.h>

enum { HEADER = 16 };

static _Alignas(HEADER) char pool[32 << 20];
static size_t used;

static bool is_ours(const void *block)
{
    return (uintptr_t)block - (uintptr_t)pool < sizeof pool;
}

void *malloc(size_t size)
{
    char *header = pool + used;
    used += HEADER + (size + HEADER - 1) / HEADER * HEADER;
    if (used > sizeof pool)
        abort();
    memcpy(header, &size, sizeof size);
    return header + HEADER;
}

void free(void *block)
{
    if (block && !is_ours(block))
        abort();
}

void *calloc(size_t count, size_t size)
{
    return malloc(count * size);
}

void *realloc(void *block, size_t size)
{
    void *moved = malloc(size);
    if (block) {
        size_t old_size;
        memcpy(&old_size, (char *)block - HEADER, sizeof old_size);
        memcpy(moved, block, old_size < size ? old_size : size);
    }
    return moved;
}

// NOLINTBEGIN(clang-analyzer-unix.Malloc)
int main(void)
{
    CHECK(is_ours(strdup("from libc")));
    CHECK(is_ours(reallocarray(malloc(10), 10, 10)));
    void *plugin = dlopen("libhost_plugin.so", RTLD_NOW);
    CHECK(plugin);
    void *(*allocate)(size_t) = symbol(plugin, "plugin_allocate");
    CHECK(is_ours(allocate(100)));

    void *cxx = dlopen("libstdc++.so.6", RTLD_NOW | RTLD_GLOBAL);
    if (cxx) {
        void *(*operator_new)(size_t) = symbol(RTLD_DEFAULT, "_Znwm");
        void (*operator_delete)(void *) = symbol(RTLD_DEFAULT, "_ZdlPv");
        CHECK(is_ours(operator_new(100)));
        operator_delete(malloc(100));
    }

    /* libc's own allocator is still there for those who ask for it. */
    void *libc = dlopen(LIBC_SO, RTLD_NOW);
    void *(*libc_malloc)(size_t) = symbol(libc, "malloc");
    size_t (*libc_usable_size)(void *) = symbol(libc, "malloc_usable_size");
    void (*internal_free)(void *) = symbol(RTLD_DEFAULT, "__libc_free");
    void *block = libc_malloc(100);
    printf("%zu\n", libc_usable_size(block));
    internal_free(block);
    return 0;
}
// NOLINTEND(clang-analyzer-unix.Malloc)
