/* memweir's interface for programs that run under it. Look the functions up with dlsym or
 * ctypes.CDLL(None), so that the program also runs without memweir. */
#ifndef MEMWEIR_H
#define MEMWEIR_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* In place of a device ordinal. */
#define MEMWEIR_ALL_DEVICES (-1)
#define MEMWEIR_PINNED_HOST (-2)

/* Every field is a uint64_t. Later releases only add fields at the end. */
struct memweir_stats {
    uint64_t live_bytes; /* as the program asked for them */
    uint64_t peak_live_bytes;
    uint64_t held_bytes; /* taken from the driver: live and cached, in whole pages */
    uint64_t peak_held_bytes;
    uint64_t cached_bytes; /* what memweir_release_cache() would return */
    uint64_t allocations;
    uint64_t hits; /* allocations that the driver did not have to serve */
};

/* "MAJOR.MINOR.PATCH". */
const char *memweir_version(void);

/* Fills the first `size` bytes of `*stats`; pass sizeof(*stats). Returns how many of them this
 * release knows, and zeroes the rest. Peaks over several contexts are the sum of their peaks. */
size_t memweir_get_stats(int device, struct memweir_stats *stats, size_t size);

/* Gives all idle GPU and pinned memory back to the driver, and returns the number of bytes. Like
 * cudaFree, it may wait for the GPU. */
uint64_t memweir_release_cache(void);

/* Why the GPU cache serves nothing just now, or NULL if it is on. The wording may change. */
const char *memweir_why_cache_is_off(void);

/* Starts the process that explains a kill for host memory, which otherwise starts near the limit.
 * Returns NULL, or why there is none. The wording may change. */
const char *memweir_start_watcher(void);

#ifdef __cplusplus
}
#endif

#endif
