/* Shared memory: its part in the profile, and the two ways in which a full /dev/shm shows. */
#pragma once

#include <stddef.h>

/* After an mmap with MAP_SHARED. `file` is -1 for an anonymous one. */
void mw_shared_note_mapping(void *pages, size_t size, int file, const void *caller);

/* After a file could not be given that much more room. */
void mw_shared_note_no_space(int file, size_t request, const void *caller);
