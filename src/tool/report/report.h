/* A report: the processes of one run, and what was found in their records. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "record/codec.h"
#include "verdict/verdict.h"

enum { MW_MOST_FEATURED = 16, MW_SHOWN_FINDINGS = 12, MW_SHOWN_PROBLEMS = 20 };

/* The last two are guesses, for a process that cannot be looked up from here. */
enum mw_fate {
    MW_FATE_EXITED,
    MW_FATE_SIGNALLED,
    MW_FATE_KILLED,
    MW_FATE_RUNNING,
    MW_FATE_RECENT,
    MW_FATE_SILENT,
};

struct mw_card {
    struct mw_device device;
    uint64_t settled;
    bool is_stray; /* it is another rank's */
};

/* What is asked often of one process. The rest stays encoded, as a whole record is large. */
struct mw_member {
    char *path;
    void *bytes;
    size_t length;
    bool is_partial;

    struct mw_process process;
    enum mw_fate fate;
    struct mw_card *cards;
    uint32_t card_count;
    struct mw_sample last_host;
    uint64_t untouched; /* of its large blocks, at that sample */
    uint64_t host_peak_ms, host_settled;
    bool hit_host_limit;
    uint32_t final_failures, recovered_failures;
    bool may_have_more_failures;
    size_t run; /* from 1 */
};

/* Verdicts come first. */
enum mw_finding_kind {
    MW_FOUND_OUT_OF_MEMORY,
    MW_FOUND_HOST_LIMIT,
    MW_FOUND_KILLED,
    MW_FOUND_STRAYS,
    MW_FOUND_ONE_CARD,
    MW_FOUND_IMBALANCE,
    MW_FOUND_BAD_FREE,
};

/* One thing that happened, in one process or in many. The words are about the first of them. */
struct mw_finding {
    enum mw_finding_kind kind;
    uint64_t cause; /* if a GPU ran out of memory */
    uint64_t at;    /* milliseconds since 1970, or 0 */
    size_t first;
    size_t *members; /* rising */
    size_t member_count;
    struct mw_rows facts;
    char *diagnosis, *next_step;
};

struct mw_problem {
    char *path, *what;
};

struct mw_report {
    uint64_t now; /* milliseconds since 1970 */
    char host[72], boot_id[40];

    struct mw_member *members; /* in the end: one run's, by rank, and those without one last */
    size_t member_count;
    size_t run, run_count; /* `run` is 0 for all together */
    uint64_t started_at, ended_at;
    size_t rank_count, host_count;

    struct mw_finding *findings;
    size_t finding_count;
    struct mw_problem *problems;
    size_t problem_count;
    size_t featured[MW_MOST_FEATURED]; /* the members most worth a look, best first */
    size_t featured_count;

    struct mw_record *scratch;
};

/* load.c */
void mw_report_start(struct mw_report *report);
void mw_report_add_path(struct mw_report *report, const char *path);
void mw_report_add_bytes(struct mw_report *report, const char *path, const void *bytes,
                         size_t length);
struct mw_words {
    struct mw_rows facts;
    struct mw_text diagnosis, next_step;
};
/* Takes over `members`, which may repeat and be in any order. */
struct mw_finding *mw_report_add_finding(struct mw_report *report, enum mw_finding_kind kind,
                                         size_t first, size_t *members, size_t member_count,
                                         struct mw_words *words);
void mw_member_free(struct mw_member *member);
void mw_report_free(struct mw_report *report);

/* member.c */
/* Into the report's scratch record. */
enum mw_decoding mw_report_decode(const struct mw_report *report, const void *bytes, size_t length);
/* Valid until the next call. */
const struct mw_record *mw_record_of(const struct mw_report *report,
                                     const struct mw_member *member);
void mw_member_sum_up(struct mw_member *member, const struct mw_record *record,
                      const struct mw_report *report);
bool mw_is_final(const struct mw_member *member, const struct mw_failure *failure);
/* The cgroup's limit, or the machine's memory. */
uint64_t mw_host_ceiling(const struct mw_member *member);
/* The one with the highest peak, or NULL. */
const struct mw_card *mw_busiest_card(const struct mw_member *member);

/* runs.c */
void mw_report_find_runs(struct mw_report *report);
void mw_report_keep_run(struct mw_report *report, size_t run);

/* findings.c */
void mw_report_examine(struct mw_report *report);

/* ranks.c */
void mw_report_compare_ranks(struct mw_report *report);

/* featured.c. The findings must be in their final order. */
void mw_report_choose_featured(struct mw_report *report);

/* The outputs. */
void mw_write_text(FILE *out, const struct mw_report *report);
void mw_write_json(FILE *out, const struct mw_report *report);
void mw_write_perfetto(FILE *out, const struct mw_report *report);
void mw_write_html(FILE *out, const struct mw_report *report);
