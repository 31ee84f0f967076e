#include "tool/report/words.h"

#include <time.h>

#include "verdict/host.h"

enum { SHOWN_RANGES = 12 };

void mw_add_members(struct mw_text *text, const struct mw_report *report, const size_t *members,
                    size_t count)
{
#define RANK(i) ((uint64_t)report->members[members[i]].process.rank)
    size_t ranked = 0, i = 0;

    while (ranked < count && RANK(ranked) <= INT64_MAX)
        ranked++;
    if (ranked)
        mw_text_add(text, RANK(0) == RANK(ranked - 1) ? "rank " : "ranks ");
    for (int range = 0; i < ranked && range < SHOWN_RANGES; range++) {
        uint64_t low = RANK(i), high = low;
        for (; i < ranked && RANK(i) <= high + 1; i++)
            high = RANK(i);
        mw_text_add(text, "%s%lu", range ? ", " : "", low);
        if (high > low)
            mw_text_add(text, "-%lu", high);
    }
    if (i < ranked)
        mw_text_add(text, " and %zu more", ranked - i);
    if (ranked < count)
        mw_text_add(text, "%s%zu process%s without a rank", ranked ? " and " : "", count - ranked,
                    mw_plural(count - ranked, "es"));
#undef RANK
}

void mw_add_fate(struct mw_text *text, const struct mw_member *member)
{
    static const char *const fates[] = {
        [MW_FATE_EXITED] = "exited",           [MW_FATE_SIGNALLED] = "ended by signal",
        [MW_FATE_KILLED] = "killed",           [MW_FATE_RUNNING] = "running",
        [MW_FATE_RECENT] = "probably running", [MW_FATE_SILENT] = "stopped writing",
    };

    mw_text_add(text, "%s", fates[member->fate]);
    if (member->fate == MW_FATE_SIGNALLED)
        mw_text_add(text, " %lu", member->process.status);
    else if (member->fate == MW_FATE_EXITED && member->process.status)
        mw_text_add(text, " with status %lu", member->process.status);
    if (member->hit_host_limit)
        mw_text_add(text, ", probably at the host's limit");
    if (member->final_failures)
        mw_text_add(text, ", out of GPU memory");
}

void mw_add_holding(struct mw_text *text, uint64_t framework)
{
    const char *name = mw_framework_name(framework);

    if (framework)
        mw_text_add(text, "held by %s", *name ? name : "a framework");
    else
        mw_text_add(text, "live");
}

void mw_add_run(struct mw_text *text, const struct mw_report *report)
{
    time_t start = (time_t)(report->started_at / 1000);
    struct tm parts;
    char date[64];

    mw_text_add(text, "%zu process%s", report->member_count, mw_plural(report->member_count, "es"));
    if (report->rank_count)
        mw_text_add(text, " (%zu rank%s)", report->rank_count, mw_plural(report->rank_count, "s"));
    if (report->host_count == 1)
        mw_text_add(text, " on %s, ", report->members[0].process.host);
    else
        mw_text_add(text, " on %zu hosts, ", report->host_count);
    mw_add_duration(text, mw_excess(report->ended_at, report->started_at));
    if (localtime_r(&start, &parts) && strftime(date, sizeof date, "%F %T %Z", &parts))
        mw_text_add(text, " from %s", date);
}

void mw_add_other_runs(struct mw_text *text, const struct mw_report *report)
{
    if (report->run_count < 2)
        return;
    mw_text_add(text, "The records are from %zu runs. ", report->run_count);
    if (!report->run)
        mw_text_add(text, "They are all shown together.");
    else if (report->run == report->run_count)
        mw_text_add(text, "This is the latest; --run=%zu shows the one before.", report->run - 1);
    else
        mw_text_add(text, "This is run %zu; the latest is --run=%zu.", report->run,
                    report->run_count);
}

bool mw_is_verdict(const struct mw_finding *finding)
{
    return finding->kind <= MW_FOUND_HOST_LIMIT;
}

bool mw_has_verdict(const struct mw_report *report)
{
    return report->finding_count && mw_is_verdict(&report->findings[0]);
}

static void add_when(struct mw_text *text, const struct mw_report *report,
                     const struct mw_member *member, uint64_t ms, uint64_t settled)
{
    mw_text_add(text, ", after ");
    mw_add_duration(text, ms);
    if (report->member_count > 1) {
        mw_text_add(text, ", in ");
        mw_add_who(text, &member->process);
    }
    /* A process that ran out of memory did not settle. */
    if (settled && !member->final_failures && !member->hit_host_limit)
        mw_text_add(text, "; it settled at %s", MW_SIZE(settled));
}

static void add_gpu_peak(struct mw_text *text, const struct mw_report *report,
                         const struct mw_member *member)
{
    const struct mw_card *card = mw_busiest_card(member);

    mw_text_add(text, "%s ", MW_SIZE(card->device.peak));
    mw_add_holding(text, member->process.framework);
    mw_text_add(text, ", of %s on GPU %lu", MW_SIZE(card->device.total), card->device.ordinal);
    add_when(text, report, member, card->device.peak_ms, card->settled);
}

static void add_host_peak(struct mw_text *text, const struct mw_report *report,
                          const struct mw_member *member)
{
    mw_text_add(text, "%s resident", MW_SIZE(member->process.host_peak));
    if (member->process.host_limit)
        mw_text_add(text, ", under a limit of %s", MW_SIZE(member->process.host_limit));
    add_when(text, report, member, member->host_peak_ms, member->host_settled);
}

static void add_tensors(struct mw_rows *rows, const struct mw_report *report,
                        const struct mw_member *member)
{
    const struct mw_tensor_totals *totals = &mw_busiest_card(member)->device.tensors;

    if (mw_why_no_tensors(member->process.sight))
        mw_text_add(mw_add_row(rows, "tensors"), "%s", mw_why_no_tensors(member->process.sight));
    if (totals->peak)
        mw_add_classes(mw_add_row(rows, "tensor peak"), totals->at_peak);
    if (totals->batch_permille && !mw_has_verdict(report))
        mw_add_headroom(mw_add_row(rows, NULL), totals->batch_permille);
}

void mw_add_host_holders(struct mw_rows *rows, const struct mw_record *record)
{
    for (uint32_t i = 0; i < mw_min(record->host_holder_count, MW_SHOWN_HOST_HOLDERS); i++) {
        const struct mw_host_holder *holder = &record->host_holders[i];
        if (holder->at_peak >= MW_MIB)
            mw_add_host_holder(mw_add_row(rows, i ? NULL : "asked for"), holder, holder->at_peak);
    }
}

void mw_add_overview(struct mw_rows *rows, const struct mw_report *report)
{
    const struct mw_member *on_gpu = NULL, *on_host = report->members;
    bool goes_on = false, has_gaps = report->problem_count, may_have_more = false;
    uint64_t recovered = 0, gpu_peak = 0;

    for (size_t i = 0; i < report->member_count; i++) {
        const struct mw_member *member = &report->members[i];
        const struct mw_card *card = mw_busiest_card(member);
        if (card && (!on_gpu || card->device.peak > gpu_peak)) {
            on_gpu = member;
            gpu_peak = card->device.peak;
        }
        if (member->process.host_peak > on_host->process.host_peak)
            on_host = member;
        goes_on |= member->fate == MW_FATE_RUNNING || member->fate == MW_FATE_RECENT;
        has_gaps |= member->fate == MW_FATE_KILLED || member->fate == MW_FATE_SILENT;
        recovered += member->recovered_failures;
        may_have_more |= member->may_have_more_failures;
    }
    mw_text_add(&rows->text, "%s",
                mw_has_verdict(report) ? "The whole run"
                : has_gaps             ? "Nothing ran out of memory, as far as the records go"
                : goes_on              ? "Nothing has run out of memory so far"
                                       : "Nothing ran out of memory");
    if (on_gpu) {
        add_gpu_peak(mw_add_row(rows, "GPU peak"), report, on_gpu);
        add_tensors(rows, report, on_gpu);
    }
    add_host_peak(mw_add_row(rows, "host peak"), report, on_host);
    if (!on_host->hit_host_limit)
        mw_add_host_holders(rows, mw_record_of(report, on_host));
    if (recovered)
        mw_text_add(mw_add_row(rows, "recovered"),
                    "%s%lu failed GPU allocation%s that the program got over",
                    may_have_more ? "at least " : "", recovered, mw_plural(recovered, "s"));
}
