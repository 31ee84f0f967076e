/* Frees an address between the program's code and its data. Linked for 2 MiB pages, as old
 * loaders are, it has a gap there that the kernel may give to any mapping. */
#include <stdlib.h>

extern char etext[];

int main(void)
{
    char *volatile code_end = etext;

    free(code_end + (1 << 20)); // NOLINT(clang-analyzer-unix.Malloc)
    return 0;
}
