/* The facts of a verdict. Its last two lines come from cause.c. */
#include "verdict/verdict.h"

enum { SHOWN_HOLDERS = 3 };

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
