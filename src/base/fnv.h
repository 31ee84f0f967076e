/* FNV-1a, for hashes that are stored: record checksums and the names of links. It must not change.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define MW_FNV_START UINT64_C(0xcbf29ce484222325)

static inline uint64_t mw_fnv(uint64_t hash, const void *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001b3);
    return hash;
}
