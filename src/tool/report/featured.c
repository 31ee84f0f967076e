/* Which processes of a large run are shown in detail. */
#include <stdlib.h>

#include "tool/common.h"
#include "tool/report/words.h"

static void feature(struct mw_report *report, size_t member)
{
    for (size_t i = 0; i < report->featured_count; i++)
        if (report->featured[i] == member)
            return;
    if (report->featured_count < MW_MOST_FEATURED)
        report->featured[report->featured_count++] = member;
}

struct weight {
    uint64_t gpu, host;
    size_t member;
};

static int heaviest_first(const void *left, const void *right)
{
    const struct weight *a = left, *b = right;
    int order = a->gpu != b->gpu ? MW_ORDER(b->gpu, a->gpu) : MW_ORDER(b->host, a->host);

    return order ? order : MW_ORDER(a->member, b->member);
}

void mw_report_choose_featured(struct mw_report *report)
{
    struct weight *weights = mw_new_array(report->member_count, sizeof *weights);

    for (size_t i = 0; i < report->member_count; i++) {
        const struct mw_card *card = mw_busiest_card(&report->members[i]);
        weights[i] =
            (struct weight){card ? card->device.peak : 0, report->members[i].process.host_peak, i};
    }
    mw_sort(weights, report->member_count, sizeof *weights, heaviest_first);
    if (mw_has_verdict(report))
        feature(report, report->findings[0].first);
    feature(report, weights[0].member);
    for (size_t i = 0; i < mw_min(report->finding_count, MW_SHOWN_FINDINGS); i++)
        feature(report, report->findings[i].first);
    for (size_t i = 0; i < report->member_count; i++)
        feature(report, weights[i].member);
    free(weights);
}
