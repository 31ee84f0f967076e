/* A program that is linked to tcmalloc or mimalloc. Its arguments are that allocator's own names
 * for malloc, realloc, free and malloc_usable_size. */
#include "host.h"

int main(int argc, char **argv)
{
    EQUAL(argc, 5);
    void *(*allocate)(size_t) = symbol(RTLD_DEFAULT, argv[1]);
    void *(*resize)(void *, size_t) = symbol(RTLD_DEFAULT, argv[2]);
    void (*release)(void *) = symbol(RTLD_DEFAULT, argv[3]);
    size_t (*usable_size)(void *) = symbol(RTLD_DEFAULT, argv[4]);
    void *(*operator_new)(size_t) = symbol(RTLD_DEFAULT, "_Znwm");
    void (*operator_delete)(void *) = symbol(RTLD_DEFAULT, "_ZdlPv");

    // NOLINTBEGIN(clang-analyzer-unix.Malloc)
    CHECK_NO_GROWTH(release(filled(malloc(size), size, 1)));
    CHECK_NO_GROWTH(free(filled(allocate(size), size, 1)));
    CHECK_NO_GROWTH(free(filled(operator_new(size), size, 1)));
    CHECK_NO_GROWTH(operator_delete(filled(malloc(size), size, 1)));
    void *block = resize(realloc(filled(allocate(100), 100, 2), 1000), 100000);
    CHECK(holds(block, 100, 2));
    EQUAL(usable_size(block), malloc_usable_size(block));
    free(block);
    // NOLINTEND(clang-analyzer-unix.Malloc)
    return 0;
}
