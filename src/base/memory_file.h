/* Shared memory that other processes of the user can find through /proc. It is written only through
 * the mapping, since the program may close the descriptor and reuse its number. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct mw_memory_file {
    void *pages; /* NULL if there is none */
    size_t size;
    int descriptor;
    uint64_t device, inode;
};

bool mw_memory_file_open(struct mw_memory_file *file, const char *name, size_t size);

/* Whether the descriptor is still ours. */
bool mw_memory_file_is_open(const struct mw_memory_file *file);
void mw_memory_file_close(struct mw_memory_file *file);

/* Opens that descriptor of another process for reading, if it is such a file. Else -1. */
int mw_open_memory_file(uint64_t pid, int number, const char *name);
