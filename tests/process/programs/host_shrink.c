/* jemalloc's rallocx keeps as many bytes as sallocx then reports. */
#include "check.h"

void *mallocx(size_t size, int flags);
void *rallocx(void *block, size_t size, int flags);
size_t sallocx(const void *block, int flags);

int main(void)
{
    char *block = rallocx(memset(mallocx(100, 0), 7, 100), 1, 0);

    EQUAL(block[sallocx(block, 0) - 1], 7);
    return 0;
}
