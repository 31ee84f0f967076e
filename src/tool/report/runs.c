/* Tells apart the runs that have written to one folder. */
#include <stdlib.h>
#include <string.h>

#include "tool/common.h"
#include "tool/report/report.h"

/* How long after the others' last words a rank may start, on a slow node or by a wrong clock. */
enum { LATE_RANK_MS = 5 * 60000 };

static int identity_order(const struct mw_process *a, const struct mw_process *b)
{
    int order = MW_ORDER(a->started_at, b->started_at);

    order = order ? order : strcmp(a->host, b->host);
    order = order ? order : strcmp(a->boot_id, b->boot_id);
    order = order ? order : MW_ORDER(a->pid, b->pid);
    return order ? order : MW_ORDER(a->rank, b->rank);
}

/* Of two copies of a record, the later and then the longer comes first. */
static int by_start(const void *left, const void *right)
{
    const struct mw_member *a = left, *b = right;
    int order = identity_order(&a->process, &b->process);

    order = order ? order : MW_ORDER(b->process.updated_ms, a->process.updated_ms);
    return order ? order : MW_ORDER(b->length, a->length);
}

static int by_rank(const void *left, const void *right)
{
    const struct mw_member *a = left, *b = right;
    int order = MW_ORDER((uint64_t)a->process.rank, (uint64_t)b->process.rank);

    return order ? order : by_start(a, b);
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void drop_copies(struct mw_report *report)
{
    struct mw_member *members = report->members;
    size_t kept = 0;

    mw_sort(members, report->member_count, sizeof *members, by_start);
    for (size_t i = 0; i < report->member_count; i++) {
        if (kept && identity_order(&members[kept - 1].process, &members[i].process) == 0)
            mw_member_free(&members[i]);
        else
            members[kept++] = members[i];
    }
    report->member_count = kept;
}

static uint64_t last_sign_of_life(const struct mw_report *report, const struct mw_member *member)
{
    uint64_t written = member->process.started_at + member->process.updated_ms;

    return member->fate == MW_FATE_RUNNING ? mw_max(report->now, written) : written;
}

/* Only a command begins a run, and only once all before it have fallen silent. Under mpirun each
 * rank is a command, so a rank that the run does not have yet still joins it. */
void mw_report_find_runs(struct mw_report *report)
{
    struct seen {
        uint64_t rank;
        size_t run;
    } *ranks = mw_new_array(report->member_count, sizeof *ranks);
    uint64_t end = 0;
    bool has_ranks = false;

    drop_copies(report);
    for (size_t i = 0; i < report->member_count; i++)
        ranks[i].rank = (uint64_t)report->members[i].process.rank;
    mw_sort(ranks, report->member_count, sizeof *ranks, mw_rising);
    for (size_t i = 0; i < report->member_count; i++) {
        struct mw_member *member = &report->members[i];
        const struct mw_process *process = &member->process;
        struct seen *seen =
            bsearch(&process->rank, ranks, report->member_count, sizeof *ranks, mw_rising);
        bool is_late_rank = has_ranks && process->rank >= 0 && seen->run != report->run_count &&
                            mw_excess(process->started_at, end) < LATE_RANK_MS;
        if (!i || (process->is_command && process->started_at > end && !is_late_rank)) {
            report->run_count++;
            has_ranks = false;
        }
        seen->run = member->run = report->run_count;
        has_ranks |= process->rank >= 0;
        end = mw_max(end, last_sign_of_life(report, member));
    }
    free(ranks);
}

static void measure_run(struct mw_report *report)
{
    const char **hosts = mw_new_array(report->member_count, sizeof *hosts);

    report->started_at = UINT64_MAX;
    for (size_t i = 0; i < report->member_count; i++) {
        const struct mw_member *member = &report->members[i];
        report->started_at = mw_min(report->started_at, member->process.started_at);
        report->ended_at = mw_max(report->ended_at, last_sign_of_life(report, member));
        report->rank_count +=
            member->process.rank >= 0 && (!i || member->process.rank != member[-1].process.rank);
        hosts[i] = member->process.host;
    }
    mw_sort(hosts, report->member_count, sizeof *hosts, by_text);
    for (size_t i = 0; i < report->member_count; i++)
        report->host_count += !i || strcmp(hosts[i], hosts[i - 1]) != 0;
    free(hosts);
}

void mw_report_keep_run(struct mw_report *report, size_t run)
{
    size_t kept = 0;

    for (size_t i = 0; i < report->member_count; i++) {
        if (run && report->members[i].run != run)
            mw_member_free(&report->members[i]);
        else
            report->members[kept++] = report->members[i];
    }
    report->member_count = kept;
    report->run = run;
    mw_sort(report->members, kept, sizeof *report->members, by_rank);
    measure_run(report);
}
