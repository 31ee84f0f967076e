/* Prints the name of the file that defines the program's malloc, and how many bytes a request for
 * 100 gets. That is 104 from glibc and 112 from jemalloc. */
#include "host.h"

int main(void)
{
    Dl_info info;
    CHECK(dladdr(symbol(RTLD_DEFAULT, "malloc"), &info));
    void *block = malloc(100);
    printf("%s %zu\n", strrchr(info.dli_fname, '/') + 1, malloc_usable_size(block));
    free(block);
    return 0;
}
