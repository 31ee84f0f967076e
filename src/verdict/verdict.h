/* Why a GPU ran out of memory, in words. Nothing here allocates or takes a lock. */
#pragma once

#include <stdbool.h>

#include "base/text.h"
#include "record/record.h"

/* Weighs the failure's figures. */
enum mw_cause mw_cause_of(const struct mw_record *record, const struct mw_failure *failure);

/* Whether it was --limit that refused the request. */
bool mw_is_at_limit(const struct mw_failure *failure);

/* "too-large", "neighbour", "spike", "growth", "full" or "unknown". */
const char *mw_cause_name(uint64_t cause);

/* The whole verdict: the facts, then a line for each of the next two. */
void mw_add_verdict(struct mw_text *text, const struct mw_record *record,
                    const struct mw_failure *failure);
void mw_add_facts(struct mw_text *text, const struct mw_record *record,
                  const struct mw_failure *failure);
void mw_add_diagnosis(struct mw_text *text, const struct mw_record *record,
                      const struct mw_failure *failure);
void mw_add_next_step(struct mw_text *text, const struct mw_record *record,
                      const struct mw_failure *failure);

/* "Python line train.py:12 in step", or "native code main (/bin/job+0x11a9)". */
void mw_add_site(struct mw_text *text, const struct mw_record *record, uint64_t site);

/* "0.4 s", "12 min 3 s", "30 h 2 min". */
void mw_add_duration(struct mw_text *text, uint64_t ms);
