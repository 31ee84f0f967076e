/* What one record says of its process: how it ended, and where its memory settled. */
#include <string.h>

#include "base/process.h"
#include "base/system.h"
#include "tool/common.h"
#include "tool/report/report.h"

/* A process that uses a GPU writes at least every 10 s. The rest allows for clocks that differ. */
enum { SILENCE_MS = 60000, FRESH_BLOCK_MS = 10000 };

static bool is_alive(const struct mw_process *process)
{
    char path[48];

    if (!process->pid || !process->start_ticks ||
        mw_start_ticks(process->pid) != process->start_ticks)
        return false;
    /* Its main thread may have left before the others. */
    snprintf(path, sizeof path, "/proc/%lu/status", process->pid);
    return mw_process_state(process->pid) != 'Z' || mw_proc_number(path, "Threads:") > 1;
}

static enum mw_fate fate_of(const struct mw_process *process, const struct mw_report *report)
{
    bool same_kernel = *report->boot_id && strcmp(process->boot_id, report->boot_id) == 0;

    if (process->state != MW_RUNNING)
        return process->state == MW_SIGNALLED ? MW_FATE_SIGNALLED : MW_FATE_EXITED;
    if (same_kernel && is_alive(process))
        return MW_FATE_RUNNING;
    /* Under another name it is a container, whose pids are not ours. */
    if (same_kernel && strcmp(process->host, report->host) == 0)
        return MW_FATE_KILLED;
    return mw_excess(report->now, process->started_at + process->updated_ms) < SILENCE_MS
               ? MW_FATE_RECENT
               : MW_FATE_SILENT;
}

static bool has_ended(const struct mw_member *member)
{
    return member->fate != MW_FATE_RUNNING && member->fate != MW_FATE_RECENT;
}

bool mw_is_final(const struct mw_member *member, const struct mw_failure *failure)
{
    return failure->outcome == MW_FINAL || (failure->outcome == MW_UNDECIDED && has_ended(member));
}

struct stay {
    uint64_t level, ms;
};

static int by_level(const void *a, const void *b)
{
    return MW_ORDER(((const struct stay *)a)->level, ((const struct stay *)b)->level);
}

/* The median over the second half of the time, which neither start-up nor tear-down can move. */
static uint64_t settled_level(const struct mw_timeline *timeline)
{
    const struct mw_sample *samples = timeline->samples;
    struct stay stays[MW_MOST_SAMPLES];
    uint64_t total = 0, passed = 0;
    size_t count = 0, used = timeline->count;

    while (used && !samples[used - 1].live)
        used--;
    if (!used)
        return 0;
    uint64_t end = samples[mw_min(used, timeline->count - 1)].ms;
    uint64_t middle = end - mw_excess(end, samples[0].ms) / 2;
    for (size_t i = 0; i < used; i++) {
        uint64_t until = i + 1 < used ? samples[i + 1].ms : end + 1;
        stays[count] =
            (struct stay){samples[i].live, mw_excess(until, mw_max(samples[i].ms, middle))};
        total += stays[count].ms;
        count += stays[count].ms > 0;
    }
    mw_sort(stays, count, sizeof *stays, by_level);
    for (size_t i = 0; i < count; i++)
        if ((passed += stays[i].ms) > total / 2)
            return stays[i].level;
    return samples[used - 1].live;
}

/* How far large blocks have lately outgrown resident memory. A program fills a new block at once,
 * and may be killed before it can write again. One that has stayed untouched is a sparse table. */
static uint64_t untouched_bytes(const struct mw_timeline *timeline)
{
    const struct mw_sample *last = &timeline->samples[timeline->count - 1], *before = last;
    uint64_t most = 0;

    while (before > timeline->samples && mw_excess(last->ms, before->ms) < FRESH_BLOCK_MS) {
        before--;
        most = mw_max(most, mw_excess(mw_excess(last->cached, before->cached),
                                      mw_excess(last->live, before->live)));
    }
    if (mw_excess(last->ms, before->ms) < FRESH_BLOCK_MS)
        most = mw_max(most, mw_excess(last->cached, last->live));
    return most;
}

uint64_t mw_host_ceiling(const struct mw_member *member)
{
    return member->process.host_limit ? member->process.host_limit : member->process.host_total;
}

static uint64_t host_taken(const struct mw_member *member)
{
    return member->last_host.others ? member->last_host.others : member->last_host.live;
}

static void sum_up_host(struct mw_member *member, const struct mw_timeline *timeline)
{
    uint64_t ceiling = mw_host_ceiling(member), highest = 0;

    if (!timeline->count)
        return;
    for (const struct mw_sample *at = timeline->samples; at < timeline->samples + timeline->count;
         at++) {
        if (at->peak > highest) {
            highest = at->peak;
            member->host_peak_ms = at->ms;
        }
    }
    member->last_host = timeline->samples[timeline->count - 1];
    member->untouched = untouched_bytes(timeline);
    member->host_settled = settled_level(timeline);
    member->hit_host_limit = (member->fate == MW_FATE_KILLED || member->fate == MW_FATE_SILENT) &&
                             ceiling &&
                             host_taken(member) + member->untouched >= ceiling - ceiling / 10;
}

void mw_member_sum_up(struct mw_member *member, const struct mw_record *record,
                      const struct mw_report *report)
{
    member->process = record->process;
    member->fate = fate_of(&record->process, report);
    member->card_count = record->device_count;
    member->cards = mw_new_array(record->device_count, sizeof *member->cards);
    for (uint32_t i = 0; i < record->device_count; i++) {
        member->cards[i].device = record->devices[i];
        member->cards[i].settled = settled_level(&record->timelines[i]);
    }
    sum_up_host(member, &record->host_timeline);
    for (uint32_t i = 0; i < record->failure_count; i++) {
        member->final_failures += mw_is_final(member, &record->failures[i]);
        member->recovered_failures += record->failures[i].outcome == MW_RECOVERED;
    }
    member->may_have_more_failures = record->failure_count == MW_MOST_FAILURES;
}

const struct mw_card *mw_busiest_card(const struct mw_member *member)
{
    const struct mw_card *busiest = NULL;

    for (uint32_t i = 0; i < member->card_count; i++)
        if (!busiest || member->cards[i].device.peak > busiest->device.peak)
            busiest = &member->cards[i];
    return busiest;
}

enum mw_decoding mw_report_decode(const struct mw_report *report, const void *bytes, size_t length)
{
    memset(report->scratch, 0, sizeof *report->scratch);
    return mw_record_decode(bytes, length, report->scratch);
}

const struct mw_record *mw_record_of(const struct mw_report *report, const struct mw_member *member)
{
    mw_report_decode(report, member->bytes, member->length);
    return report->scratch;
}
