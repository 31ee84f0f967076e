/* This user's processes that run under memweir, found through /proc. */
#pragma once

#include <stdbool.h>

#include "record/codec.h"

/* A process on one GPU, or a process that uses none. */
struct mw_top_row {
    uint64_t pid, resident, framework;
    int64_t rank;
    bool has_device;
    struct mw_device device;
    struct mw_host_holder holder; /* the largest, on one row of a process that shows them */
    char command[256];
};

struct mw_top_rows {
    struct mw_top_row *rows;
    size_t count;
};

/* The caller frees the rows. */
struct mw_top_rows mw_find_processes(void);
