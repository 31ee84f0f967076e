/* Blocks of tensor size. jemalloc rounds them by up to a quarter and cannot merge kept pages with
 * released ones, so it is either slow or large on them; docs/benchmarks.md has the measurement.
 *
 * Most come from host/heap/large_heap.h. The very largest get a mapping each, as they do from
 * glibc. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { MW_SMALLEST_LARGE = 256 << 10 };

struct mw_large_usage {
    size_t live, idle; /* in the heap */
    size_t mapped, mappings;
};

/* `address_limit` is 0 if only touched pages count against the process. */
void mw_large_start(size_t address_limit);

/* Aligned to a page. */
void *mw_large_alloc(size_t size, bool zeroed);

/* These return 0 or false unless a live large block starts there. */
size_t mw_large_size(const void *block);
bool mw_large_free(void *block);

/* For a live block. NULL leaves it as it was. */
void *mw_large_resize(void *block, size_t size, bool may_move);

/* Whether the address is in the heap or in a mapping. `*block` is the live block there, or NULL. */
bool mw_large_around(const void *address, void **block);

struct mw_large_usage mw_large_usage(void);
void mw_large_release(void);
void mw_large_expire(void);
