/* What the test programs and the simulator use, and glibc 2.17 lacks. */
#pragma once

#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#if !__GLIBC_PREREQ(2, 26)
#define MFD_CLOEXEC 1

static inline int memfd_create(const char *name, unsigned flags)
{
    return (int)syscall(SYS_memfd_create, name, flags);
}

static inline void *reallocarray(void *block, size_t count, size_t size)
{
    if (!__builtin_mul_overflow(count, size, &size))
        return realloc(block, size);
    errno = ENOMEM;
    return NULL;
}
#endif
