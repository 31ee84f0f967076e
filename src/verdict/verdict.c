/* The facts of a verdict. Its last two lines are in advice.c. */
#include "verdict/verdict.h"

#include <stdbool.h>

enum { SHOWN_HOLDERS = 3 };

void mw_add_duration(struct mw_text *text, uint64_t ms)
{
    uint64_t seconds = ms / 1000;

    if (ms < 100)
        mw_text_add(text, "%lu ms", ms);
    else if (seconds < 60)
        mw_text_add(text, "%lu.%lu s", seconds, ms % 1000 / 100);
    else if (seconds < 3600)
        mw_text_add(text, "%lu min %lu s", seconds / 60, seconds % 60);
    else
        mw_text_add(text, "%lu h %lu min", seconds / 3600, seconds / 60 % 60);
}

void mw_add_site(struct mw_text *text, const struct mw_record *record, uint64_t site_number)
{
    const struct mw_site *site = &record->sites[site_number];
    const struct mw_frame *frame = &site->frames[site->own_frame];
    const char *file = record->strings + frame->file, *function = record->strings + frame->function;

    if (!site->frame_count)
        mw_text_add(text, "places with no stack taken (see --stacks=all)");
    else if (frame->kind == MW_PYTHON_FRAME && site->traits & MW_BORROWED)
        mw_text_add(text, "a native thread; last Python line seen %s:%u in %s", file, frame->line,
                    function);
    else if (frame->kind == MW_PYTHON_FRAME)
        mw_text_add(text, "Python line %s:%u in %s", file, frame->line, function);
    else if (*function)
        mw_text_add(text, "native code %s (%s+0x%lx)", function, file, frame->offset);
    else
        mw_text_add(text, "native code %s+0x%lx", file, frame->offset);
}

static void add_request(struct mw_text *text, const struct mw_record *record,
                        const struct mw_failure *failure)
{
    const struct mw_process *process = &record->process;

    mw_text_add(text, "GPU %lu is out of memory: ", failure->device);
    if (failure->request)
        mw_text_add(text, "%s was refused to ", MW_SIZE(failure->request));
    else
        mw_text_add(text, "%s failed in ", failure->call);
    mw_text_add(text, "%s (", process->name);
    if (process->rank >= 0)
        mw_text_add(text, "rank %ld on %s, ", process->rank, process->host);
    mw_text_add(text, "pid %lu) after ", process->pid);
    mw_add_duration(text, failure->ms);
    if (failure->site) {
        mw_text_add(text, "\n  asked by:     ");
        mw_add_site(text, record, failure->site);
    }
}

static void add_own_share(struct mw_text *text, const struct mw_failure *failure)
{
    mw_text_add(text, "\n  this process: ");
    if (failure->pooled)
        mw_text_add(text, "%s held by %s, ", MW_SIZE(failure->pooled),
                    mw_framework_name(failure->framework));
    if (failure->live || !failure->pooled)
        mw_text_add(text, "%s live, ", MW_SIZE(failure->live));
    mw_text_add(text, "%s cached, %s%s context overhead", MW_SIZE(failure->cached),
                failure->others_are_measured ? "" : "about ", MW_SIZE(failure->overhead));
    if (failure->managed)
        mw_text_add(text, "; %s is managed memory", MW_SIZE(failure->managed));
    if (failure->spilled)
        mw_text_add(text, "; %s more was spilled", MW_SIZE(failure->spilled));
    if (failure->pooled)
        mw_text_add(text, "\n                memweir cannot see how much of %s's cache is in use%s",
                    mw_framework_name(failure->framework),
                    failure->framework == MW_PYTORCH ? "; with --torch=direct it can" : "");
}

static void add_others(struct mw_text *text, const struct mw_failure *failure)
{
    if (!failure->others) {
        mw_text_add(text, "\n  others:       no other process%s",
                    failure->others_are_measured ? "" : ", it seems");
        return;
    }
    mw_text_add(text, "\n  others:       %s%s in other processes",
                failure->others_are_measured ? "" : "about ", MW_SIZE(failure->others));
    if (!failure->others_are_measured)
        mw_text_add(text, " (NVML did not list them)");
    for (int i = 0; i < MW_TOP_NEIGHBOURS && failure->neighbours[i].bytes; i++) {
        const struct mw_neighbour *neighbour = &failure->neighbours[i];
        mw_text_add(text, "%s %s%s(pid %lu) %s", i ? "," : ":", neighbour->name,
                    *neighbour->name ? " " : "", neighbour->pid, MW_SIZE(neighbour->bytes));
    }
}

static void add_holders(struct mw_text *text, const struct mw_record *record,
                        const struct mw_failure *failure)
{
    for (int i = 0; i < SHOWN_HOLDERS && failure->holders[i].bytes; i++) {
        const struct mw_holder *holder = &failure->holders[i];
        mw_text_add(text, "\n  %s  %s in %lu block%s from ",
                    i ? "            " : "top holders:", MW_SIZE(holder->bytes), holder->blocks,
                    holder->blocks == 1 ? "" : "s");
        mw_add_site(text, record, holder->site);
    }
}

void mw_add_facts(struct mw_text *text, const struct mw_record *record,
                  const struct mw_failure *failure)
{
    add_request(text, record, failure);
    if (failure->total) {
        mw_text_add(text, "\n  the GPU:      %s free of %s", MW_SIZE(failure->available),
                    MW_SIZE(failure->total));
        if (failure->limit)
            mw_text_add(text, "; --limit allows this process %s", MW_SIZE(failure->limit));
        add_own_share(text, failure);
        add_others(text, failure);
    }
    if (failure->peak) {
        mw_text_add(text, "\n  peak:         %s, after ", MW_SIZE(failure->peak));
        mw_add_duration(text, failure->peak_ms);
    }
    add_holders(text, record, failure);
}

void mw_add_verdict(struct mw_text *text, const struct mw_record *record,
                    const struct mw_failure *failure)
{
    mw_add_facts(text, record, failure);
    mw_text_add(text, "\n  diagnosis:    ");
    mw_add_diagnosis(text, record, failure);
    mw_text_add(text, "\n  next step:    ");
    mw_add_next_step(text, record, failure);
}
