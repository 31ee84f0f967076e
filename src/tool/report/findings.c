/* What went wrong in each process. The same thing in many processes is told once. */
#include <stdlib.h>
#include <string.h>

#include "tool/common.h"
#include "tool/report/words.h"

struct event {
    enum mw_finding_kind kind;
    char *key; /* the same for events that fold */
    uint64_t at, times;
    size_t member;
    uint32_t item; /* among the record's failures or bad frees */
};

struct events {
    struct event *items;
    size_t count;
};

static void note(struct events *events, struct event event, struct mw_text *key)
{
    event.key = mw_new_string(key->chars);
    *MW_APPEND(events->items, events->count) = event;
    key->length = 0;
}

static void collect(struct events *events, const struct mw_report *report, size_t index)
{
    const struct mw_member *member = &report->members[index];
    const struct mw_record *record = mw_record_of(report, member);
    uint64_t start = member->process.started_at;
    struct mw_text key = {0};

    for (uint32_t i = 0; i < record->failure_count; i++) {
        const struct mw_failure *failure = &record->failures[i];
        if (!mw_is_final(member, failure))
            continue;
        /* A leak fails at whichever line comes next, so it goes by the line that grows. */
        bool leaks = failure->cause == MW_CAUSE_GROWTH && failure->growth_site;
        mw_text_add(&key, "%lu ", failure->cause);
        mw_add_site(&key, record, leaks ? failure->growth_site : failure->site);
        note(events, (struct event){MW_FOUND_OUT_OF_MEMORY, NULL, start + failure->ms, 1, index, i},
             &key);
    }
    for (uint32_t i = 0; i < record->bad_free_count; i++) {
        const struct mw_bad_free *bad = &record->bad_frees[i];
        mw_text_add(&key, "%s %s", bad->call, bad->site ? "" : bad->what);
        mw_add_site(&key, record, bad->site);
        note(events, (struct event){MW_FOUND_BAD_FREE, NULL, start + bad->ms, bad->count, index, i},
             &key);
    }
    if (member->hit_host_limit || (member->fate == MW_FATE_KILLED && !member->final_failures)) {
        enum mw_finding_kind kind = member->hit_host_limit ? MW_FOUND_HOST_LIMIT : MW_FOUND_KILLED;
        mw_text_add(&key, "%lu", mw_host_ceiling(member));
        note(events, (struct event){kind, NULL, start + member->process.updated_ms, 1, index, 0},
             &key);
    }
}

static void add_last_sample(struct mw_rows *facts, const struct mw_member *member)
{
    const struct mw_sample *last = &member->last_host;

    if (mw_host_ceiling(member))
        mw_text_add(mw_add_row(facts, member->process.host_limit ? "the limit" : "the machine"),
                    "%s", MW_SIZE(mw_host_ceiling(member)));
    if (member->process.host_limit && last->others)
        mw_text_add(&facts->text, ", of which its cgroup had taken %s", MW_SIZE(last->others));
    if (!last->live)
        return;
    mw_text_add(mw_add_row(facts, "this process"), "%s resident", MW_SIZE(last->live));
    if (member->untouched >= MW_MIB)
        mw_text_add(&facts->text, ", and %s in new blocks not yet touched",
                    MW_SIZE(member->untouched));
    mw_text_add(&facts->text, ", when it last wrote after ");
    mw_add_duration(&facts->text, member->process.updated_ms);
}

static void describe_host_limit(struct mw_words *words, const struct mw_report *report,
                                const struct mw_member *member)
{
    bool is_gone = member->fate == MW_FATE_KILLED, has_limit = member->process.host_limit;

    mw_add_who(&words->facts.text, &member->process);
    mw_text_add(&words->facts.text, " was probably killed at %s",
                has_limit ? "its host memory limit" : "the end of the machine's memory");
    add_last_sample(&words->facts, member);
    mw_add_host_holders(&words->facts, mw_record_of(report, member));
    if (!is_gone) {
        mw_text_add(mw_add_row(&words->facts, "not certain"),
                    "it ran on %s and cannot be looked up from here; its record is ",
                    member->process.host);
        mw_add_duration(&words->facts.text, mw_excess(report->now, member->process.started_at +
                                                                       member->process.updated_ms));
        mw_text_add(&words->facts.text, " old");
    }
    mw_text_add(&words->diagnosis,
                "out of host memory: it %s as it neared %s, where the kernel kills without warning",
                is_gone ? "vanished" : "stopped writing", MW_SIZE(mw_host_ceiling(member)));
    mw_text_add(&words->next_step, "%s, or use fewer loader workers and load the data in pieces",
                has_limit ? "ask for more memory (--mem in Slurm, --memory in Docker)"
                          : "move to a machine with more memory");
}

static void describe_kill(struct mw_words *words, const struct mw_member *member)
{
    mw_add_who(&words->facts.text, &member->process);
    mw_text_add(&words->facts.text, " was ended by a signal");
    add_last_sample(&words->facts, member);
    mw_text_add(&words->diagnosis, "%s",
                member->last_host.live ? "its last sample shows no lack of host memory"
                                       : "the record has no sample of its host memory");
    mw_text_add(&words->next_step, "look for a time limit, a kill or a crash in the job's log");
}

static void describe_bad_free(struct mw_words *words, const struct mw_member *member,
                              const struct mw_record *record, const struct mw_bad_free *bad,
                              uint64_t times)
{
    mw_text_add(&words->facts.text, "A bad %s in ", bad->call);
    mw_add_who(&words->facts.text, &member->process);
    mw_text_add(&words->facts.text, " after ");
    mw_add_duration(&words->facts.text, bad->ms);
    if (bad->site)
        mw_add_site(mw_add_row(&words->facts, "called by"), record, bad->site);
    mw_text_add(mw_add_row(&words->facts, "how often"), "%lu time%s", times, mw_plural(times, "s"));
    mw_text_add(&words->diagnosis, "the pointer is %s", bad->what);
    mw_text_add(&words->next_step, "fix the caller; --bad-free=abort stops there for a debugger");
}

static void fold(struct mw_report *report, const struct event *events, size_t count)
{
    const struct mw_member *member = &report->members[events->member];
    const struct mw_record *record = mw_record_of(report, member);
    size_t *members = mw_new_array(count, sizeof *members);
    struct mw_words words = {0};
    uint64_t times = 0, cause = 0;

    for (size_t i = 0; i < count; i++) {
        members[i] = events[i].member;
        times += events[i].times;
    }
    if (events->kind == MW_FOUND_OUT_OF_MEMORY) {
        const struct mw_failure *failure = &record->failures[events->item];
        cause = failure->cause;
        mw_add_facts(&words.facts, record, failure);
        mw_add_diagnosis(&words.diagnosis, record, failure);
        mw_add_next_step(&words.next_step, record, failure);
    } else if (events->kind == MW_FOUND_BAD_FREE) {
        describe_bad_free(&words, member, record, &record->bad_frees[events->item], times);
    } else if (events->kind == MW_FOUND_HOST_LIMIT) {
        describe_host_limit(&words, report, member);
    } else {
        describe_kill(&words, member);
    }
    struct mw_finding *finding =
        mw_report_add_finding(report, events->kind, events->member, members, count, &words);
    finding->at = events->at;
    finding->cause = cause;
}

static int key_order(const struct event *a, const struct event *b)
{
    return a->kind != b->kind ? MW_ORDER(a->kind, b->kind) : strcmp(a->key, b->key);
}

static int event_order(const void *left, const void *right)
{
    const struct event *a = left, *b = right;
    int order = key_order(a, b);

    order = order ? order : MW_ORDER(a->at, b->at);
    return order ? order : MW_ORDER(a->member, b->member);
}

/* One rank's failure brings down the others, so the earliest verdict of either kind leads. */
static int finding_order(const void *left, const void *right)
{
    const struct mw_finding *a = left, *b = right;
    int order = mw_is_verdict(a) && mw_is_verdict(b) ? 0 : MW_ORDER(a->kind, b->kind);

    order = order ? order : MW_ORDER(a->at, b->at);
    order = order ? order : MW_ORDER(a->first, b->first);
    return order ? order : strcmp(MW_LINES(&a->facts), MW_LINES(&b->facts));
}

void mw_report_examine(struct mw_report *report)
{
    struct events events = {0};

    for (size_t i = 0; i < report->member_count; i++)
        collect(&events, report, i);
    mw_sort(events.items, events.count, sizeof *events.items, event_order);
    for (size_t start = 0, end = 0; start < events.count; start = end) {
        while (end < events.count && key_order(&events.items[start], &events.items[end]) == 0)
            end++;
        fold(report, &events.items[start], end - start);
    }
    for (size_t i = 0; i < events.count; i++)
        free(events.items[i].key);
    free(events.items);

    mw_report_compare_ranks(report);
    mw_sort(report->findings, report->finding_count, sizeof *report->findings, finding_order);
    mw_report_choose_featured(report);
}
