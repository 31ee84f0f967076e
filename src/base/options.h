/* The one table behind the launcher's flags, the library's variables, --help and the manual. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/quantity.h"
#include "base/text.h"

/* Choices are numbered in the order that the table lists them. The first is the default. */
enum { MW_HOST_JEMALLOC, MW_HOST_OFF };
enum { MW_BAD_FREE_WARN, MW_BAD_FREE_ABORT, MW_BAD_FREE_QUIET };
enum { MW_CXX_RUNTIME_AUTO, MW_CXX_RUNTIME_EARLY };
enum { MW_ARENA_BLOCKS, MW_ARENA_PACKED, MW_ARENA_OFF };
enum { MW_FREE_WAIT, MW_FREE_ORDERED };
enum { MW_TORCH_OFF, MW_TORCH_EXPANDABLE, MW_TORCH_DIRECT };
enum { MW_ON, MW_OFF };
enum { MW_GUARD_OFF, MW_GUARD_SAMPLED, MW_GUARD_ALL };
enum { MW_STACKS_GROWTH, MW_STACKS_ALL, MW_STACKS_OFF };

struct mw_config {
    int host;
    int bad_free;
    int host_watch, guard;
    int cxx_runtime;
    int arena;
    struct mw_size cache;
    int free;
    struct mw_size reserve, limit, spill; /* off if the amount is 0 */
    uint64_t oom_wait_ms;
    int torch;
    int tensors, reclaim;
    bool stats;
    const char *record; /* NULL if off */
    int stacks;
};

enum mw_option_kind {
    MW_OPTION_CHOICE,
    MW_OPTION_LEVEL, /* a choice that is off by default, and whose flag alone means the second */
    MW_OPTION_SWITCH,
    MW_OPTION_SIZE,
    MW_OPTION_TIME,
    MW_OPTION_FOLDER
};

struct mw_option {
    const char *name;     /* the flag, without its dashes */
    const char *variable; /* the same setting in the environment */
    enum mw_option_kind kind;
    size_t offset;      /* in struct mw_config, where zero is the default */
    const char *values; /* as --help shows them, separated by '|'; the default first */
    const char *help;
};

extern const struct mw_option mw_options[];
extern const size_t mw_option_count;

/* Set by the launcher to the process id that the command gets. */
#define MW_LAUNCHED_VARIABLE "MEMWEIR_INTERNAL_PID"

/* Stores `value`, or returns false and leaves `config` alone. */
bool mw_option_parse(const struct mw_option *option, const char *value, struct mw_config *config);

/* Adds a phrase that lists what is valid, such as "jemalloc or off". */
void mw_option_describe(const struct mw_option *option, struct mw_text *text);

/* A share of the GPU and a number of bytes can be compared only once the GPU is known. */
bool mw_reserve_exceeds_limit(const struct mw_config *config);

/* The library's settings. Written once, by mw_config_load(), before any thread can start. */
extern MW_HIDDEN struct mw_config mw_config;

/* Reads the environment on the first call. A bad value gets a warning and the default. */
void mw_config_load(void);
