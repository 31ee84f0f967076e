/* The facts of a verdict. Its last two lines come from cause.c. */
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

void mw_add_classes(struct mw_text *text, const uint64_t held[MW_CLASSES])
{
    const char *separator = ": ";

    mw_text_add(text, "%s", MW_SIZE(mw_sum_of_classes(held)));
    for (int i = 0; i < MW_CLASSES; i++) {
        if (!held[i])
            continue;
        mw_text_add(text, "%s%s %s", separator, MW_SIZE(held[i]), mw_class_name((uint64_t)i));
        separator = ", ";
    }
}

const char *mw_why_no_tensors(uint64_t sight)
{
    if (sight == MW_TENSORS_OFF)
        return "not followed, because of --tensors=off";
    if (sight == MW_TORCH_IS_SILENT)
        return "not known: PyTorch reports none without its own cache, or with cudaMallocAsync";
    return NULL;
}

static void add_request(struct mw_text *text, const struct mw_record *record,
                        const struct mw_failure *failure)
{
    if (failure->cause == MW_CAUSE_DRIVER_START)
        mw_text_add(text, "CUDA is out of memory: ");
    else if (failure->refuser == MW_BY_THE_HOST)
        mw_text_add(text, "Out of pinned host memory: ");
    else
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
    uint64_t torch = mw_sum_of_classes(failure->tensors.held) + failure->tensors.idle;
    bool has_two = failure->framework != MW_PYTORCH && torch;

    if (failure->pooled)
        mw_text_add(text, "%s held by %s%s, ", MW_SIZE(failure->pooled),
                    mw_framework_name(failure->framework), has_two ? " and PyTorch" : "");
    if (failure->live || !failure->pooled)
        mw_text_add(text, "%s live, ", MW_SIZE(failure->live));
    mw_text_add(text, "%s cached, %s%s context overhead", MW_SIZE(failure->cached),
                failure->others_are_measured ? "" : "about ", MW_SIZE(failure->overhead));
    if (failure->managed)
        mw_text_add(text, "; %s is managed memory", MW_SIZE(failure->managed));
    if (failure->spilled)
        mw_text_add(text, "; %s more was spilled", MW_SIZE(failure->spilled));
    if (failure->pooled && (failure->framework != MW_PYTORCH || failure->sight != MW_TENSORS_SEEN))
        mw_text_add(mw_add_row(rows, NULL), "memweir cannot see how much of %s's cache is in use",
                    mw_framework_name(failure->framework));
    if (mw_why_no_tensors(failure->sight))
        mw_text_add(mw_add_row(rows, "tensors"), "%s", mw_why_no_tensors(failure->sight));
    if (!torch)
        return;
    mw_add_classes(mw_add_row(rows, "tensors"), failure->tensors.held);
    mw_text_add(text, "; %s more is idle in PyTorch's cache", MW_SIZE(failure->tensors.idle));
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
    if (failure->neighbour_count > MW_TOP_NEIGHBOURS)
        mw_text_add(text, ", and %lu more", failure->neighbour_count - MW_TOP_NEIGHBOURS);
}

static void add_tensor_line(struct mw_text *text, const struct mw_record *record,
                            const struct mw_tensor_line *line)
{
    mw_text_add(text, "%s %s in %u tensor%s", MW_SIZE(line->bytes),
                mw_class_name(line->tensor_class), line->count, line->count == 1 ? "" : "s");
    if (line->module)
        mw_text_add(text, ", most in %s,", record->strings + line->module);
    mw_text_add(text, " from ");
    if (line->site)
        mw_add_site(text, record, line->site);
    else
        mw_text_add(text, "no known line");
}

/* Where the tensors are known, they stand for the blocks of PyTorch's cache. */
static void add_holders(struct mw_rows *rows, const struct mw_record *record,
                        const struct mw_failure *failure)
{
    const struct mw_tensor_line *line = failure->tensors.holders,
                                *last_line = line + MW_TOP_HOLDERS;
    const struct mw_holder *holder = failure->holders, *last = holder + MW_TOP_HOLDERS;
    bool has_tensors = line->bytes;
    uint64_t count = has_tensors ? failure->tensors.holder_count : failure->holder_count;

    for (int shown = 0; shown < SHOWN_HOLDERS; shown++) {
        while (has_tensors && holder < last &&
               (!holder->site || record->sites[holder->site].framework == MW_PYTORCH))
            holder++;
        uint64_t in_blocks = holder < last ? holder->bytes : 0;
        uint64_t in_tensors = line < last_line ? line->bytes : 0;
        if (!in_blocks && !in_tensors)
            return;
        struct mw_text *text = mw_add_row(rows, shown ? NULL : "top holders");
        count -= count && (in_tensors >= in_blocks || !has_tensors);
        if (in_tensors >= in_blocks)
            add_tensor_line(text, record, line++);
        else
            mw_add_holder(text, record, holder++);
    }
    if (count)
        mw_text_add(mw_add_row(rows, NULL), "and %lu smaller", count);
}

static bool are_one_line(const struct mw_record *record, uint64_t a, uint64_t b)
{
    const struct mw_frame *first = &record->sites[a].frames[record->sites[a].own_frame];
    const struct mw_frame *second = &record->sites[b].frames[record->sites[b].own_frame];

    return first->file == second->file && first->line == second->line;
}

void mw_add_facts(struct mw_rows *rows, const struct mw_record *record,
                  const struct mw_failure *failure)
{
    add_request(&rows->text, record, failure);
    if (failure->site)
        mw_add_site(mw_add_row(rows, "asked by"), record, failure->site);
    if (failure->tensors.caller && !are_one_line(record, failure->site, failure->tensors.caller))
        mw_add_site(
            mw_add_row(rows, failure->tensors.work == MW_BUILDING ? "model built" : "model called"),
            record, failure->tensors.caller);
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
    add_holders(rows, record, failure);
    mw_add_estimates(rows, failure);
}
