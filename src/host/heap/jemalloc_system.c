/* What jemalloc calls in place of libc. See jemalloc.symbols. */
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/compiler.h"
#include "base/objects.h"
#include "base/system.h"
#include "host/heap/addresses.h"
#include "host/heap/marks.h"
#include "host/heap/page_map.h"
#include "host/heap/tuning.h"

void *mw_je_mmap(void *address, size_t size, int protection, int flags, int file, off_t offset);
int mw_je_munmap(void *address, size_t size);
int mw_je_madvise(void *address, size_t size, int advice);
void *mw_je_sbrk(intptr_t increment);
void *mw_je_dlsym(void *handle, const char *name);
const char *mw_je_getenv(const char *name);

void *mw_je_mmap(void *address, size_t size, int protection, int flags, int file, off_t offset)
{
    if (mw_addresses_are_draining && !(flags & MAP_FIXED)) {
        errno = ENOMEM;
        return MAP_FAILED;
    }
    /* Only its tables are this large, while large blocks come from elsewhere. */
    void *pages =
        mw_new_mappings_are_locked && size >= 2 * MW_MIB && !address && !mw_jemalloc_serves_all
            ? mw_map(size)
            : NULL;

    if (!pages)
        pages = (void *)syscall(SYS_mmap, address, size, protection, flags, file, offset);
    if (pages == MAP_FAILED || flags & MAP_FIXED || mw_page_map_add(pages, size))
        return pages;
    syscall(SYS_munmap, pages, size);
    errno = ENOMEM;
    return MAP_FAILED;
}

/* mmap's name under _FILE_OFFSET_BITS=64. objcopy cannot give two symbols one name. */
__typeof__(mw_je_mmap) mw_je_mmap64 __attribute__((alias("mw_je_mmap")));

int mw_je_munmap(void *address, size_t size)
{
    /* First, because another thread may be given these pages at once. */
    mw_page_map_remove(address, size);
    mw_marks_release(address, size);
    int result = (int)syscall(SYS_munmap, address, size);
    /* At the limit on mappings this fails, and jemalloc goes on using the pages. */
    if (result != 0)
        mw_page_map_add(address, size);
    return result;
}

int mw_je_madvise(void *address, size_t size, int advice)
{
    if (advice == MADV_DONTNEED)
        mw_marks_release(address, size);
    return (int)syscall(SYS_madvise, address, size, advice);
}

/* The program break is glibc's, and memory from it would escape the page map. */
void *mw_je_sbrk(intptr_t increment)
{
    (void)increment;
    return (void *)-1;
}

/* It asks only for pthread_create, and must not clear the program's dlerror. */
void *mw_je_dlsym(void *handle, const char *name)
{
    (void)handle;
    return mw_next_symbol(name);
}

const char *mw_je_getenv(const char *name)
{
    return mw_getenv(name);
}
