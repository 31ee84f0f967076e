#include "host/heap/locked.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/objects.h"
#include "host/heap/page_map.h"

/* Older headers lack these. */
enum { LOCK_ALL_ON_FAULT = 4, LOCK_ON_FAULT = 1 };

/* A shorter run of untouched pages may be part of a block or a slab. */
enum { SMALLEST_GAP = 128 << 10 };

struct mapping {
    char *start, *end;
    bool is_sparse;
};

static bool lock_range(const char *start, const char *end, int flags)
{
    if (start == end)
        return true;
#ifdef SYS_mlock2
    if (flags & LOCK_ALL_ON_FAULT)
        return syscall(SYS_mlock2, start, end - start, LOCK_ON_FAULT) == 0;
#endif
    return syscall(SYS_mlock, start, end - start) == 0;
}

static bool is_unused(const char *page, const struct mapping *mapping, const struct mw_object *self)
{
    unsigned char state = 0;

    return (mapping->is_sparse || mw_object_holds(self, page) || mw_page_map_contains(page)) &&
           syscall(SYS_mincore, page, 1L, &state) == 0 && !(state & 1);
}

/* The kernel may have joined one of memweir's mappings with one of the program's. */
static bool lock_mapping(const struct mapping *mapping, const struct mw_object *self, int flags)
{
    size_t page = (size_t)getpagesize();
    const char *run = mapping->start, *gap = run; /* to be locked, and then unused */

    for (const char *at = run;; at += page) {
        bool is_end = at >= mapping->end;
        if (!is_end && is_unused(at, mapping, self))
            continue;
        if (at - gap >= SMALLEST_GAP) {
            if (!lock_range(run, gap, flags))
                return false;
            run = at;
        }
        if (is_end)
            return lock_range(run, at, flags);
        gap = at + page;
    }
}

/* A mapping's first line gives its addresses, and its last line its flags. */
static bool take_line(const char *line, struct mapping *mapping, const struct mw_object *self,
                      int flags)
{
    char *rest;
    uintptr_t start = strtoul(line, &rest, 16);

    if (*rest == '-')
        *mapping = (struct mapping){(char *)start, (char *)strtoul(rest + 1, NULL, 16), false};
    /* mlockall passes over what cannot be read, and over the kernel's own pages. */
    if (strncmp(line, "VmFlags:", strlen("VmFlags:")) != 0 || !strstr(line, " rd") ||
        strstr(line, " de") || strstr(line, " io"))
        return true;
    mapping->is_sparse = strstr(line, " nr") && strstr(line, " nh"); /* as mw_map() leaves it */
    return lock_mapping(mapping, self, flags);
}

static bool lock_each_mapping(long file, const struct mw_object *self, int flags)
{
    struct mapping mapping = {0};
    char chunk[1024], line[256];
    size_t length = 0;
    long got;

    while ((got = syscall(SYS_read, file, chunk, sizeof chunk)) > 0) {
        for (const char *at = chunk; at < chunk + got; at++) {
            if (*at != '\n') {
                line[length] = *at;
                length += length < sizeof line - 1;
                continue;
            }
            line[length] = '\0';
            length = 0;
            if (!take_line(line, &mapping, self, flags))
                return false;
        }
    }
    return got == 0;
}

bool mw_lock_what_is_used(int flags)
{
    MW_KEEP_ERRNO;
    struct mw_object self;

    if (!mw_object_at((void *)mw_lock_what_is_used, &self))
        return false;
    long file = syscall(SYS_openat, AT_FDCWD, "/proc/self/smaps", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    bool locked = lock_each_mapping(file, &self, flags) &&
                  (!(flags & MCL_FUTURE) || syscall(SYS_mlockall, flags & ~MCL_CURRENT) == 0);
    syscall(SYS_close, file);
    if (!locked)
        syscall(SYS_munlockall);
    return locked;
}
