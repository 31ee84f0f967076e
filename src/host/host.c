#include "host/host.h"

#include <stdbool.h>

#include "base/loader.h"
#include "base/options.h"
#include "base/system.h"
#include "host/jemalloc.h"
#include "host/pages.h"

/* The allocator that the process would have used. Set once, at start-up. */
static struct {
    void *(*malloc)(size_t);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    void *(*memalign)(size_t, size_t);
    void (*free)(void *);
    size_t (*usable_size)(void *);
} next;

/* Until it is set, and so while dlsym allocates, jemalloc serves. */
static bool standing_aside;

void mw_host_start(void)
{
    void *(*look_up)(void *, const char *) = mw_loader()->symbol;

    next.malloc = look_up(RTLD_NEXT, "malloc");
    next.calloc = look_up(RTLD_NEXT, "calloc");
    next.realloc = look_up(RTLD_NEXT, "realloc");
    next.memalign = look_up(RTLD_NEXT, "memalign");
    next.free = look_up(RTLD_NEXT, "free");
    next.usable_size = look_up(RTLD_NEXT, "malloc_usable_size");
    standing_aside = mw_config.host == MW_HOST_OFF;
}

void mw_host_describe_stats(struct mw_text *text)
{
    mw_text_add(text, "host: peak %s resident, allocator %s\n",
                MW_SIZE(mw_proc_number("/proc/self/status", "VmHWM:") * MW_KIB),
                standing_aside ? "unchanged" : "jemalloc");
}

void *mw_host_malloc(size_t size)
{
    return standing_aside ? next.malloc(size) : mw_je_malloc(size);
}

void *mw_host_calloc(size_t count, size_t size)
{
    return standing_aside ? next.calloc(count, size) : mw_je_calloc(count, size);
}

void *mw_host_realloc(void *block, size_t size)
{
    if (!block)
        return mw_host_malloc(size);
    return mw_pages_contain(block) ? mw_je_realloc(block, size) : next.realloc(block, size);
}

void *mw_host_memalign(size_t alignment, size_t size)
{
    if (standing_aside)
        return next.memalign(alignment, size);
    void *block = mw_je_mallocx(size + !size, 64 - __builtin_clzl(mw_max(alignment, 16) - 1));
    if (!block)
        errno = ENOMEM;
    return block;
}

void mw_host_free(void *block)
{
    if (mw_pages_contain(block))
        mw_je_free(block);
    else if (block)
        next.free(block);
}

size_t mw_host_usable_size(void *block)
{
    if (!block)
        return 0;
    return mw_pages_contain(block) ? mw_je_sallocx(block, 0) : next.usable_size(block);
}
