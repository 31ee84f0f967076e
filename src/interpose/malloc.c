/* glibc's malloc family. */
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

#include "host/host.h"

MW_EXPORT void *malloc(size_t size)
{
    return mw_host_malloc(size);
}

MW_EXPORT void free(void *block)
{
    mw_host_free(block);
}

MW_EXPORT void *calloc(size_t count, size_t size)
{
    return mw_host_calloc(count, size);
}

MW_EXPORT void *realloc(void *block, size_t size)
{
    return mw_host_realloc(block, size);
}

MW_EXPORT void *memalign(size_t alignment, size_t size)
{
    return mw_host_memalign(alignment, size);
}

MW_EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    return mw_host_memalign(alignment, size);
}

MW_EXPORT int posix_memalign(void **out, size_t alignment, size_t size)
{
    if (alignment < sizeof(void *) || alignment & (alignment - 1))
        return EINVAL;
    void *block = mw_host_memalign(alignment, size);
    if (!block)
        return ENOMEM;
    *out = block;
    return 0;
}

MW_EXPORT void *valloc(size_t size)
{
    return mw_host_memalign((size_t)getpagesize(), size);
}

MW_EXPORT void *pvalloc(size_t size)
{
    size_t page = (size_t)getpagesize();

    return mw_host_memalign(page, mw_max(size, mw_round_up(size, page)));
}

MW_EXPORT size_t malloc_usable_size(void *block)
{
    return mw_host_usable_size(block);
}
