/* What holds a process's host memory, laid out for another process to read while it changes and
 * after it is gone. It is never stored, and both sides are of one release. A reader trusts none of
 * its counts or strings. */
#pragma once

#include "record/record.h"

/* The memory file, which the process keeps open under one of the first few spare descriptors. */
#define MW_BOARD_NAME "memweir-host"
#define MW_BOARD_MAGIC "memweir " MW_VERSION

/* The launcher's first argument, for the process that reads boards after a kill. */
#define MW_WATCH_COMMAND "--internal-watch"

enum { MW_BOARD_SITES = 512, MW_BOARD_BIG_BLOCKS = 32 };

struct mw_board {
    char magic[32];
    uint64_t start_ticks; /* a program that it starts may inherit the file */
    int64_t rank;
    uint64_t live;
    uint64_t inherited; /* its anonymous memory as it was forked, or 0 */
    uint64_t has_ended;

    /* Blocks of which much may be untouched. */
    struct mw_big_block {
        uint64_t address, size, weight, site;
        uint64_t made_ms; /* by mw_milliseconds() */
    } big_blocks[MW_BOARD_BIG_BLOCKS];

    /* Site 0 is for those that found no room. All figures are estimates from samples. */
    uint64_t site_count;
    struct mw_board_site {
        struct mw_place place;
        uint64_t kind;
        uint64_t bytes, blocks, at_peak;
    } sites[MW_BOARD_SITES];
};
