/* host_foreign MALLOC: blocks of another allocator go back to it through free and realloc. MALLOC
 * is its name, or the offset of glibc's own, which no look-up finds any more. */
#include "host.h"

// NOLINTBEGIN(clang-analyzer-unix.Malloc)

static void *(*foreign_malloc)(size_t);

static void *exchange(void *unused)
{
    CHECK_NO_GROWTH(free(filled(foreign_malloc(size), size, 1)));
    for (size_t size = 1; size < 80 * MiB; size *= 5) {
        void *block = filled(foreign_malloc(size), size, 2);
        CHECK(malloc_usable_size(block) >= size);
        block = realloc(block, 2 * size);
        CHECK(holds(block, size, 2));
        free(block);
    }
    return unused;
}

int main(int argc, char **argv)
{
    EQUAL(argc, 2);
    Dl_info libc;
    CHECK(dladdr(symbol(RTLD_DEFAULT, "gnu_get_libc_version"), &libc));
    uintptr_t offset = strtoul(argv[1], NULL, 16);
    foreign_malloc = offset ? (char *)libc.dli_fbase + offset : symbol(RTLD_DEFAULT, argv[1]);
    exchange(NULL);
    join_thread(start_thread(exchange, NULL));
    return 0;
}

// NOLINTEND(clang-analyzer-unix.Malloc)
