#include "host/check/owner.h"

#include <pthread.h>

#include "base/objects.h"
#include "host/check/guard.h"
#include "host/heap/jemalloc.h"
#include "host/heap/large.h"
#include "host/heap/page_map.h"

extern void *__libc_stack_end;

struct mw_judgement mw_judge_slowly(void *block)
{
    MW_KEEP_ERRNO;
    struct mw_judgement judgement = {.owner = MW_OWNER_NONE};

    if (mw_page_map_contains(block)) {
        judgement.mark = mw_mark_find(block);
        if (!judgement.mark || *judgement.mark == MW_UNMARKED)
            return judgement;
        bool cached = *judgement.mark >= MW_FIRST_CLASS;
        judgement.owner = cached ? MW_OWNER_CACHE : MW_OWNER_JEMALLOC;
        judgement.size = cached ? mw_thread_cache_sizes[*judgement.mark] : mw_je_sallocx(block, 0);
    } else if (MW_UNLIKELY(mw_guard_holds(block))) {
        struct mw_guarded found = mw_guard_find(block);
        if (found.state == MW_GUARD_LIVE && found.start == (uintptr_t)block)
            judgement = (struct mw_judgement){.owner = MW_OWNER_GUARD, .size = found.size};
    } else if ((judgement.size = mw_large_size(block))) {
        judgement.owner = MW_OWNER_LARGE;
    } else if (mw_foreign_owner(block, &judgement.foreign)) {
        judgement.owner = MW_OWNER_FOREIGN;
        judgement.size = judgement.foreign.usable_size(block);
    }
    return judgement;
}

/* Between this frame and the top of the stack, where glibc keeps a thread's descriptor. */
static bool is_on_this_stack(const void *pointer)
{
    uintptr_t here = (uintptr_t)__builtin_frame_address(0), top = (uintptr_t)pthread_self();

    if (top < here)
        top = (uintptr_t)__libc_stack_end;
    return (uintptr_t)pointer >= here && (uintptr_t)pointer < top && top - here < MW_GIB;
}

struct mw_stray mw_locate_stray(const void *pointer)
{
    void *block = NULL;

    if (mw_guard_holds(pointer))
        block = (void *)mw_guard_find(pointer).start;
    else if (mw_page_map_contains(pointer))
        block = mw_mark_before(pointer, mw_page_map_largest_mapping());
    else if (!mw_large_around(pointer, &block))
        return (struct mw_stray){.place = mw_object_at(pointer, NULL) ? MW_IN_STATIC_DATA
                                          : is_on_this_stack(pointer) ? MW_ON_THE_STACK
                                                                      : MW_NOWHERE_KNOWN};
    size_t size = block ? mw_judge(block).size : 0;
    size_t offset = (uintptr_t)pointer - (uintptr_t)block;
    if (offset && offset < size)
        return (struct mw_stray){MW_INSIDE_A_BLOCK, offset, size};
    return (struct mw_stray){.place = MW_IN_FREE_MEMORY};
}
