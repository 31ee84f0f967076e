/* Shared mappings count in the host's profile, and a refusal may need a verdict. */
#undef _FILE_OFFSET_BITS /* or mmap would be another name for mmap64 */
#include "interpose/mappings.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "host/watch/profile.h"
#include "host/watch/refusal.h"
#include "host/watch/shared.h"
#include "interpose/aside.h"

#define DEFINE_NEXT(name)                      \
    static __typeof__(name) *next_##name(void) \
    {                                          \
        return MW_NEXT(name);                  \
    }

DEFINE_NEXT(mmap)
DEFINE_NEXT(mmap64)
DEFINE_NEXT(munmap)
DEFINE_NEXT(posix_fallocate)
DEFINE_NEXT(posix_fallocate64)

void mw_find_mapping_functions(void)
{
    next_mmap();
    next_mmap64();
    next_munmap();
    next_posix_fallocate();
    next_posix_fallocate64();
}

/* Programs probe for bare addresses and for huge pages, and do without them. */
static void *note_mapping(void *pages, size_t size, int protection, int flags, int file,
                          const void *caller)
{
    if (protection == PROT_NONE || flags & MAP_HUGETLB)
        return pages;
    if (pages == MAP_FAILED && errno == ENOMEM)
        mw_refusal_note(size, caller);
    else if (pages != MAP_FAILED && flags & MAP_SHARED)
        mw_shared_note_mapping(pages, size, flags & MAP_ANONYMOUS ? -1 : file, caller);
    return pages;
}

MW_EXPORT void *mmap(void *hint, size_t size, int protection, int flags, int file, off_t offset)
{
    return note_mapping(next_mmap()(hint, size, protection, flags, file, offset), size, protection,
                        flags, file, MW_CALLER());
}

MW_EXPORT void *mmap64(void *hint, size_t size, int protection, int flags, int file, off64_t offset)
{
    return note_mapping(next_mmap64()(hint, size, protection, flags, file, offset), size,
                        protection, flags, file, MW_CALLER());
}

MW_EXPORT int munmap(void *pages, size_t size)
{
    mw_profile_forget(pages);
    return next_munmap()(pages, size);
}

/* PyTorch asks for its shared memory so, and then words the error as a missing file. */
static int note_room(int error, int file, off_t length, const void *caller)
{
    if (error == ENOSPC)
        mw_shared_note_no_space(file, (size_t)length, caller);
    return error;
}

MW_EXPORT int posix_fallocate(int file, off_t offset, off_t length)
{
    return note_room(next_posix_fallocate()(file, offset, length), file, length, MW_CALLER());
}

MW_EXPORT int posix_fallocate64(int file, off64_t offset, off64_t length)
{
    return note_room(next_posix_fallocate64()(file, offset, length), file, length, MW_CALLER());
}
