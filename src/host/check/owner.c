#include "host/check/owner.h"

#include <pthread.h>

#include "base/objects.h"
#include "host/heap/jemalloc.h"
#include "host/heap/large.h"
#include "host/heap/page_map.h"

extern void *__libc_stack_end;

struct mw_verdict mw_judge_slowly(void *block)
{
    MW_KEEP_ERRNO;
    struct mw_verdict verdict = {.owner = MW_OWNER_NONE};

    if (mw_pages_contain(block)) {
        verdict.mark = mw_mark_find(block);
        if (!verdict.mark || *verdict.mark == MW_UNMARKED)
            return verdict;
        bool cached = *verdict.mark >= MW_FIRST_CLASS;
        verdict.owner = cached ? MW_OWNER_CACHE : MW_OWNER_JEMALLOC;
        verdict.size = cached ? mw_cache_sizes[*verdict.mark] : mw_je_sallocx(block, 0);
    } else if ((verdict.size = mw_large_size(block))) {
        verdict.owner = MW_OWNER_LARGE;
    } else if (mw_foreign_owner(block, &verdict.foreign)) {
        verdict.owner = MW_OWNER_FOREIGN;
        verdict.size = verdict.foreign.usable_size(block);
    }
    return verdict;
}

/* Between this frame and the top of the stack, where glibc keeps a thread's descriptor. */
static bool is_on_this_stack(const void *pointer)
{
    uintptr_t here = (uintptr_t)__builtin_frame_address(0), top = (uintptr_t)pthread_self();

    if (top < here)
        top = (uintptr_t)__libc_stack_end;
    return (uintptr_t)pointer >= here && (uintptr_t)pointer < top && top - here < MW_GIB;
}

struct mw_diagnosis mw_diagnose(const void *pointer)
{
    void *block = NULL;

    if (mw_pages_contain(pointer))
        block = mw_mark_before(pointer, mw_pages_largest_mapping());
    else if (!mw_large_around(pointer, &block))
        return (struct mw_diagnosis){.place = mw_object_at(pointer, NULL) ? MW_IN_STATIC_DATA
                                              : is_on_this_stack(pointer) ? MW_ON_THE_STACK
                                                                          : MW_NOWHERE_KNOWN};
    size_t size = block ? mw_judge(block).size : 0;
    size_t offset = (uintptr_t)pointer - (uintptr_t)block;
    if (offset && offset < size)
        return (struct mw_diagnosis){MW_INSIDE_A_BLOCK, offset, size};
    return (struct mw_diagnosis){.place = MW_IN_FREE_MEMORY};
}
