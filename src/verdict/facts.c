/* The facts of a verdict. Its last two lines are in advice.c. */
#include <string.h>

#include "base/check.h"
#include "verdict/verdict.h"

enum { SHOWN_HOLDERS = 3, LABEL_WIDTH = 14 };

struct mw_text *mw_add_row(struct mw_rows *rows, const char *label)
{
    struct mw_text *text = &rows->text;

    MW_CHECK(rows->count < MW_COUNT(rows->items));
    text->length = mw_min(text->length + 1, sizeof text->chars - 1);
    text->chars[text->length] = '\0';
    rows->items[rows->count++] = (struct mw_row){label, text->length};
    return text;
}

const char *mw_add_lines(struct mw_text *text, const struct mw_rows *rows)
{
    mw_text_add(text, "%s", rows->text.chars);
    for (const struct mw_row *row = rows->items; row < rows->items + rows->count; row++) {
        mw_text_add(text, "\n  %s%s", row->label ? row->label : "", row->label ? ":" : "");
        for (size_t width = row->label ? strlen(row->label) + 1 : 0; width < LABEL_WIDTH; width++)
            mw_text_add(text, " ");
        mw_text_add(text, "%s", rows->text.chars + row->start);
    }
    return text->chars;
}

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

void mw_add_who(struct mw_text *text, const struct mw_process *process)
{
    mw_text_add(text, "%s (", process->name);
    if (process->rank >= 0)
        mw_text_add(text, "rank %ld on %s, ", process->rank, process->host);
    mw_text_add(text, "pid %lu)", process->pid);
}

void mw_add_holder(struct mw_text *text, const struct mw_record *record,
                   const struct mw_holder *holder)
{
    mw_text_add(text, "%s in %lu block%s from ", MW_SIZE(holder->bytes), holder->blocks,
                holder->blocks == 1 ? "" : "s");
    mw_add_site(text, record, holder->site);
}

static void add_request(struct mw_text *text, const struct mw_record *record,
                        const struct mw_failure *failure)
{
    mw_text_add(text, "GPU %lu is out of memory: ", failure->device);
    if (failure->request)
        mw_text_add(text, "%s was refused to ", MW_SIZE(failure->request));
    else
        mw_text_add(text, "%s failed in ", failure->call);
    mw_add_who(text, &record->process);
    mw_text_add(text, " after ");
    mw_add_duration(text, failure->ms);
}

static void add_own_share(struct mw_rows *rows, const struct mw_failure *failure)
{
    struct mw_text *text = mw_add_row(rows, "this process");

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
        mw_text_add(mw_add_row(rows, NULL), "memweir cannot see how much of %s's cache is in use%s",
                    mw_framework_name(failure->framework),
                    failure->framework == MW_PYTORCH ? "; with --torch=direct it can" : "");
}

static void add_others(struct mw_text *text, const struct mw_failure *failure)
{
    if (!failure->others) {
        mw_text_add(text, "no other process%s", failure->others_are_measured ? "" : ", it seems");
        return;
    }
    mw_text_add(text, "%s%s in other processes", failure->others_are_measured ? "" : "about ",
                MW_SIZE(failure->others));
    if (!failure->others_are_measured)
        mw_text_add(text, " (NVML did not list them)");
    for (int i = 0; i < MW_TOP_NEIGHBOURS && failure->neighbours[i].bytes; i++) {
        const struct mw_neighbour *neighbour = &failure->neighbours[i];
        mw_text_add(text, "%s %s%s(pid %lu) %s", i ? "," : ":", neighbour->name,
                    *neighbour->name ? " " : "", neighbour->pid, MW_SIZE(neighbour->bytes));
    }
}

void mw_add_facts(struct mw_rows *rows, const struct mw_record *record,
                  const struct mw_failure *failure)
{
    add_request(&rows->text, record, failure);
    if (failure->site)
        mw_add_site(mw_add_row(rows, "asked by"), record, failure->site);
    if (failure->total) {
        mw_text_add(mw_add_row(rows, "the GPU"), "%s free of %s", MW_SIZE(failure->available),
                    MW_SIZE(failure->total));
        if (failure->limit)
            mw_text_add(&rows->text, "; --limit allows this process %s", MW_SIZE(failure->limit));
        add_own_share(rows, failure);
        add_others(mw_add_row(rows, "others"), failure);
    }
    if (failure->peak) {
        mw_text_add(mw_add_row(rows, "peak"), "%s, after ", MW_SIZE(failure->peak));
        mw_add_duration(&rows->text, failure->peak_ms);
    }
    for (int i = 0; i < SHOWN_HOLDERS && failure->holders[i].bytes; i++)
        mw_add_holder(mw_add_row(rows, i ? NULL : "top holders"), record, &failure->holders[i]);
}
