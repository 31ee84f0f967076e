/* The report for a terminal. */
#include <string.h>

#include "tool/common.h"
#include "tool/escape.h"
#include "tool/report/words.h"

enum { SHOWN_HOLDERS = 5, WIDEST_HOST = 24 };

static void put_line(FILE *out, struct mw_text *text)
{
    mw_put(out, MW_AS_LINES, text->chars);
    fputc('\n', out);
    text->chars[text->length = 0] = '\0';
}

static void put_finding(FILE *out, const struct mw_finding *finding)
{
    fputc('\n', out);
    mw_put(out, MW_AS_LINES, MW_LINES(&finding->facts));
    fputs("\n  diagnosis:    ", out);
    mw_put(out, MW_AS_LINES, finding->diagnosis);
    fputs("\n  next step:    ", out);
    mw_put(out, MW_AS_LINES, finding->next_step);
    fputc('\n', out);
}

static void put_overview(FILE *out, const struct mw_report *report)
{
    const struct mw_member *member = &report->members[report->featured[0]];
    const struct mw_card *card = mw_busiest_card(member);
    struct mw_rows rows = {0};
    struct mw_text text = {0};

    fputc('\n', out);
    mw_add_overview(&rows, report);
    mw_add_lines(&text, &rows);
    put_line(out, &text);
    const struct mw_record *record = mw_record_of(report, member);
    /* A verdict has its own. */
    for (uint32_t i = 0, shown = 0; card && !mw_has_verdict(report) && i < record->holder_count;
         i++) {
        const struct mw_holder *holder = &record->holders[i];
        if (holder->device != card->device.ordinal || shown == SHOWN_HOLDERS)
            continue;
        mw_text_add(&text, "  %s ", shown++ ? "             " : "last holders:");
        mw_add_holder(&text, record, holder);
        put_line(out, &text);
    }
}

#define COLUMNS "%5s %8s %4s %10s %10s %10s  "

static void put_member(FILE *out, const struct mw_member *member, int host_width)
{
    const struct mw_card *card = mw_busiest_card(member);
    char rank[24] = "-", pid[24], gpu[24] = "-";
    struct mw_text text = {0};

    if (member->process.rank >= 0)
        snprintf(rank, sizeof rank, "%ld", member->process.rank);
    snprintf(pid, sizeof pid, "%lu", member->process.pid);
    if (card)
        snprintf(gpu, sizeof gpu, "%lu%s", card->device.ordinal, member->card_count > 1 ? "+" : "");
    fprintf(out, COLUMNS, rank, pid, gpu, card ? MW_SIZE(card->device.peak) : "-",
            card && card->settled && !member->final_failures ? MW_SIZE(card->settled) : "-",
            MW_SIZE(member->process.host_peak));
    mw_put(out, MW_AS_LINE, member->process.host);
    fprintf(out, "%*s  ", (int)mw_excess(host_width, strlen(member->process.host)), "");
    mw_text_add(&text, "%s: ", member->process.name);
    mw_add_fate(&text, member);
    put_line(out, &text);
}

static void put_members(FILE *out, const struct mw_report *report)
{
    size_t shown[MW_MOST_FEATURED], count = report->featured_count, width = strlen("HOST");

    memcpy(shown, report->featured, sizeof shown);
    mw_sort(shown, count, sizeof *shown, mw_rising);
    for (size_t i = 0; i < count; i++)
        width = mw_max(width, strnlen(report->members[shown[i]].process.host, WIDEST_HOST));
    fprintf(out, "\n" COLUMNS "%-*s  PROCESS\n", "RANK", "PID", "GPU", "GPU PEAK", "SETTLED",
            "HOST PEAK", (int)width, "HOST");
    for (size_t i = 0; i < count; i++)
        put_member(out, &report->members[shown[i]], (int)width);
    if (count < report->member_count)
        fprintf(out, "  and %zu more; --html and --json list them all\n",
                report->member_count - count);
}

void mw_write_text(FILE *out, const struct mw_report *report)
{
    struct mw_text text = {0};

    mw_add_run(&text, report);
    put_line(out, &text);
    mw_add_other_runs(&text, report);
    if (text.length)
        put_line(out, &text);
    if (!mw_has_verdict(report))
        put_overview(out, report);
    for (size_t i = 0; i < mw_min(report->finding_count, MW_SHOWN_FINDINGS); i++)
        put_finding(out, &report->findings[i]);
    if (report->finding_count > MW_SHOWN_FINDINGS)
        fprintf(out, "\nand %zu more findings; --html and --json list them all\n",
                report->finding_count - MW_SHOWN_FINDINGS);
    if (mw_has_verdict(report))
        put_overview(out, report);
    put_members(out, report);

    if (report->problem_count)
        fputs("\nThis report is partial:\n", out);
    for (size_t i = 0; i < mw_min(report->problem_count, MW_SHOWN_PROBLEMS); i++) {
        mw_text_add(&text, "  %s: %s", report->problems[i].path, report->problems[i].what);
        put_line(out, &text);
    }
    if (report->problem_count > MW_SHOWN_PROBLEMS)
        fprintf(out, "  and %zu more such files\n", report->problem_count - MW_SHOWN_PROBLEMS);
}
