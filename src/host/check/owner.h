/* Who owns a pointer that the program hands back. Nothing here faults, whatever the pointer. */
#pragma once

#include "host/check/foreign.h"
#include "host/heap/thread_cache.h"

enum mw_owner {
    MW_OWNER_NONE, /* no live block starts there */
    MW_OWNER_CACHE,
    MW_OWNER_JEMALLOC,
    MW_OWNER_LARGE,
    MW_OWNER_GUARD,
    MW_OWNER_FOREIGN,
};

struct mw_judgement {
    enum mw_owner owner;
    size_t size;               /* usable */
    uint8_t *mark;             /* for the cache's and jemalloc's */
    struct mw_foreign foreign; /* for another allocator's */
};

struct mw_judgement mw_judge_slowly(void *block);

MW_INLINE struct mw_judgement mw_judge(void *block)
{
    uint8_t *mark;

    if (mw_mark_find_quickly(block, &mark) && *mark >= MW_FIRST_CLASS)
        return (struct mw_judgement){MW_OWNER_CACHE, mw_thread_cache_sizes[*mark], mark, {0}};
    return mw_judge_slowly(block);
}

enum mw_whereabouts {
    MW_INSIDE_A_BLOCK,
    MW_IN_FREE_MEMORY,
    MW_IN_STATIC_DATA,
    MW_ON_THE_STACK,
    MW_NOWHERE_KNOWN,
};

struct mw_stray {
    enum mw_whereabouts place;
    size_t offset, size; /* inside a block */
};

/* Where a pointer that nobody owns points. This one is slow. */
struct mw_stray mw_locate_stray(const void *pointer);
