/* What memweir doctor found: checks in words, and the facts behind them. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/compiler.h"

/* In the order of the output. */
enum mw_topic {
    MW_TOPIC_SETTINGS,
    MW_TOPIC_ALLOCATORS,
    MW_TOPIC_LIMITS,
    MW_TOPIC_LIBRARY,
    MW_TOPIC_PRELOAD,
    MW_TOPIC_MALLOC,
    MW_TOPIC_DRIVER,
    MW_TOPIC_ARENA,
    MW_TOPIC_DATA,
    MW_TOPIC_SPEED,
    MW_TOPIC_TENSORS,
    MW_TOPIC_MEMORY,
    MW_TOPIC_WATCHER,
    MW_TOPIC_COUNT
};

enum mw_result { MW_PASSED, MW_SKIPPED, MW_WARNING, MW_FAILED };

#define MW_REPORT_IT "Report this, with the output of memweir doctor --json."

/* This and the facts hold no pointer, because a child sends them through a pipe. */
struct mw_check {
    enum mw_topic topic;
    enum mw_result result;
    char finding[2048];
    char remedy[512]; /* every warning and failure has one */
};

enum mw_driver_state {
    MW_DRIVER_UNKNOWN, /* the look crashed or hung */
    MW_DRIVER_ABSENT,
    MW_DRIVER_UNLOADABLE,
    MW_DRIVER_STUB,
    MW_DRIVER_BROKEN,
    MW_DRIVER_NO_DEVICE,
    MW_DRIVER_HIDDEN,
    MW_DRIVER_READY,
};

enum { MW_LISTED_DEVICES = 64, MW_TIMED_SIZES = 3 };

struct mw_driver_facts {
    enum mw_driver_state state;
    char path[PATH_MAX];
    char error[512]; /* the loader's words, or the name of `status` */
    int status, version, device_count;
    struct {
        char name[96];
        size_t bytes;
    } devices[MW_LISTED_DEVICES];
};

struct mw_facts {
    char library[PATH_MAX], jemalloc_version[96];
    struct mw_driver_facts driver;
    bool met_full_gpu;
    unsigned timing_count;
    struct mw_timing {
        uint64_t bytes, driver_ns, memweir_ns; /* of an allocation and its free */
    } timings[MW_TIMED_SIZES];
};

struct mw_exam {
    uint64_t patience_ms; /* for each step of a child */
    struct mw_facts facts;
    struct mw_check *checks; /* by topic */
    size_t check_count;
    int channel; /* in a child, the pipe that takes its checks; in doctor itself, 0 */
};

/* Adds a check. `remedy` is NULL for one that passed or was skipped. */
void mw_note(struct mw_exam *exam, enum mw_topic topic, enum mw_result result, const char *remedy,
             const char *format, ...) MW_PRINTF(5, 6);

/* In a child: says what it does next, as in "starting the driver". That is reported, with the
 * remedy, if it crashes or hangs there. */
void mw_begin_step(struct mw_exam *exam, enum mw_topic topic, const char *doing,
                   const char *remedy);

/* What each of those two sends from a child. */
struct mw_dispatch {
    bool is_step;
    struct mw_check check;
    struct mw_facts facts;
};

void mw_add_check(struct mw_exam *exam, const struct mw_check *check);
bool mw_has_topic(const struct mw_exam *exam, enum mw_topic topic);
bool mw_has_result(const struct mw_exam *exam, enum mw_topic topic, enum mw_result result);
size_t mw_count_results(const struct mw_exam *exam, enum mw_result result);
