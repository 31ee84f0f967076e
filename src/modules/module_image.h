/* A library of a few KiB that libmemweir.so carries inside itself, so that it stays one file. */
#pragma once

#include <stddef.h>

struct mw_image {
    const unsigned char *bytes;
    size_t size;
};

extern const struct mw_image mw_jemalloc_image;

/* Loads the image for good, unless a library of that soname is loaded, and returns a handle to
 * the first such library. NULL without memfd_create or /proc. */
void *mw_image_open(const struct mw_image *image, const char *soname);
