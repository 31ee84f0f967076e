/* Blocks of tensor size. jemalloc rounds them by up to a quarter and cannot merge kept pages with
 * released ones, so it is either slow or large on them; see docs/dev/host-heap.md.
 *
 * A block gets a mapping of its own whenever glibc would give it one, because programs lean on
 * that: such a block is refused if it can never fit, is zero without being touched, grows without
 * being copied, and takes its protection, locks and fork advice with it when it is freed. The
 * others come from host/heap/large_heap.h.
 *
 * In a signal handler that has interrupted one of these calls, nothing waits: a request gets NULL,
 * and a freed block is left as it is. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { MW_SMALLEST_LARGE = (32 << 10) + 1, MW_SMALLEST_MAPPED = 120 << 10 };

struct mw_large_usage {
    size_t live, idle; /* in the heap */
    size_t mapped, mappings;
};

/* `address_limit` is 0 if only touched pages count against the process. */
void mw_large_start(size_t address_limit);
void mw_large_note_limit(size_t address_limit);

/* For mallopt: from now on, blocks are mapped from this size up. */
void mw_large_fix_threshold(size_t size);

/* What a call has done that the rest of the allocator should know. */
struct mw_large_effect {
    size_t grown;   /* bytes of new pages */
    size_t surplus; /* idle bytes that only time will release */
};

/* `alignment` is at most a page. */
void *mw_large_alloc(size_t size, size_t alignment, bool zeroed, struct mw_large_effect *effect);

/* These return 0 or false unless a live large block starts there. */
size_t mw_large_size(const void *block);
bool mw_large_free(void *block, struct mw_large_effect *effect);

/* A block that grows is given this share more, which costs nothing until it is touched. */
enum { MW_HEADROOM_SHARE = 8 };

/* Only for a small step: a program that doubles its array has made its own room. */
static inline size_t mw_large_with_headroom(size_t old_size, size_t size)
{
    size_t roomy = old_size + old_size / MW_HEADROOM_SHARE;

    return size > old_size && size < roomy ? roomy : size;
}

/* Whether a block of that usable size may stay as it is for a new size. */
static inline bool mw_large_fits(size_t usable, size_t size)
{
    return size <= usable && usable - size <= size / MW_HEADROOM_SHARE + 4096;
}

/* For a live block. NULL leaves it as it was. */
void *mw_large_resize(void *block, size_t size, bool may_move, struct mw_large_effect *effect);

/* Whether the address is in the heap or in a mapping. `*block` is the live block there, or NULL. */
bool mw_large_around(const void *address, void **block);

/* Whether this thread is in the middle of a call, and whether any is. */
bool mw_large_is_interrupted(void);
bool mw_large_is_busy(void);

struct mw_large_usage mw_large_usage(void);

/* Releases that many idle bytes, for memory that is coming into use elsewhere. */
void mw_large_release(size_t bytes);

/* For a timer, with the process's resident bytes. Returns how much is still idle. */
size_t mw_large_expire(size_t resident);
