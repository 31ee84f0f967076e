/* Phrases that several outputs share. */
#pragma once

#include "tool/common.h"
#include "tool/report/report.h"

/* "ranks 0-3, 7 and 2 processes without a rank". */
void mw_add_members(struct mw_text *text, const struct mw_report *report, const size_t *members,
                    size_t count);

/* "exited with status 1". */
void mw_add_fate(struct mw_text *text, const struct mw_member *member);

/* "live", or "held by PyTorch". */
void mw_add_holding(struct mw_text *text, uint64_t framework);

/* "8 processes (8 ranks) on 2 hosts, 2026-01-31 09:30 UTC, 4 min 2 s". */
void mw_add_run(struct mw_text *text, const struct mw_report *report);

/* Which of the folder's runs this is. Nothing if there is one. */
void mw_add_other_runs(struct mw_text *text, const struct mw_report *report);

/* A title, then the peaks and where memory settled. */
void mw_add_overview(struct mw_rows *rows, const struct mw_report *report);

bool mw_is_verdict(const struct mw_finding *finding);
bool mw_has_verdict(const struct mw_report *report);

/* Rows for the largest at the peak. */
void mw_add_host_holders(struct mw_rows *rows, const struct mw_record *record);
