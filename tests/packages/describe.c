/* Prints the version of glibc and the size of a page. */
#include <gnu/libc-version.h>
#include <stdio.h>
#include <unistd.h>

int main(void)
{
    printf("%s %d\n", gnu_get_libc_version(), getpagesize());
    return 0;
}
