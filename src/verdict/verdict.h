/* Why a GPU ran out of memory, in words. Nothing here allocates or takes a lock. */
#pragma once

#include <stdbool.h>

#include "base/text.h"
#include "record/record.h"

/* Weighs the failure's figures, and sets its causes. */
void mw_diagnose(const struct mw_record *record, struct mw_failure *failure);

/* Whether it was --limit that refused the request. */
bool mw_is_at_limit(const struct mw_failure *failure);

/* Whether the idle parts of PyTorch's cache, were they in one piece, would have served it. */
bool mw_would_fit_unfragmented(const struct mw_failure *failure);

/* "too-large", "neighbour" and so on. The names are permanent. */
const char *mw_cause_name(uint64_t cause);

/* A title and labelled rows, for a writer to lay out. `text` holds the title and then each row's
 * value, each terminated. A row whose label is NULL goes on from the one before it. */
struct mw_rows {
    struct mw_text text;
    unsigned count;
    struct mw_row {
        const char *label;
        size_t start; /* of its value in `text` */
    } items[24];
};

/* Starts a row. Returns `rows->text`: what is added to that from now on is the row's value. */
struct mw_text *mw_add_row(struct mw_rows *rows, const char *label);

/* Lays them out as lines, with the values in one column. Returns `text->chars`. */
const char *mw_add_lines(struct mw_text *text, const struct mw_rows *rows);
#define MW_LINES(rows) mw_add_lines(&(struct mw_text){0}, rows)

/* The whole verdict as lines: the facts, then a row for each of the next two. */
void mw_add_verdict(struct mw_text *text, const struct mw_record *record,
                    const struct mw_failure *failure);
void mw_add_facts(struct mw_rows *rows, const struct mw_record *record,
                  const struct mw_failure *failure);
void mw_add_diagnosis(struct mw_text *text, const struct mw_record *record,
                      const struct mw_failure *failure);
void mw_add_next_step(struct mw_text *text, const struct mw_record *record,
                      const struct mw_failure *failure);

/* The rows that say what no batch cures, and what would be saved. There may be none. */
void mw_add_estimates(struct mw_rows *rows, const struct mw_failure *failure);

/* "1.5 GiB: 1.0 GiB parameters, 512.0 MiB activations". */
void mw_add_classes(struct mw_text *text, const uint64_t held[MW_CLASSES]);

/* "the batch could be 1.80 times as large (an estimate)". */
void mw_add_headroom(struct mw_text *text, uint64_t permille);

/* "62%" or "6.2%", rounded down. */
void mw_add_percent(struct mw_text *text, uint64_t permille);

/* Why PyTorch's tensors are not known. NULL if they are, or there is no PyTorch. */
const char *mw_why_no_tensors(uint64_t sight);

/* "python (rank 3 on node7, pid 4242)". */
void mw_add_who(struct mw_text *text, const struct mw_process *process);

/* "18.0 MiB in 3 blocks from", and the site. */
void mw_add_holder(struct mw_text *text, const struct mw_record *record,
                   const struct mw_holder *holder);

/* "Python line train.py:12 in step", or "native code main (/bin/job+0x11a9)". */
void mw_add_site(struct mw_text *text, const struct mw_record *record, uint64_t site);

/* "0.4 s", "12 min 3 s", "30 h 2 min". */
void mw_add_duration(struct mw_text *text, uint64_t ms);
