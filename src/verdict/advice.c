/* The diagnosis and the next step, one sentence each. */
#include <string.h>

#include "verdict/verdict.h"

static uint64_t needed(const struct mw_failure *failure)
{
    return failure->live + failure->pooled + failure->request;
}

static void add_growth(struct mw_text *text, const struct mw_record *record,
                       const struct mw_failure *failure)
{
    enum { MINUTE_MS = 60000, HOUR_MS = 60 * MINUTE_MS };
    uint64_t span = mw_max(failure->growth_ms, 1);
    uint64_t unit = span < MINUTE_MS ? 1000 : span < HOUR_MS ? MINUTE_MS : HOUR_MS;
    /* In two parts, so that a slow leak does not round to nothing, nor a large one overflow. */
    uint64_t rate = failure->growth / span * unit + failure->growth % span * unit / span;

    mw_text_add(text, "steady growth of %s %s for ", MW_SIZE(rate),
                unit == 1000        ? "a second"
                : unit == MINUTE_MS ? "a minute"
                                    : "an hour");
    mw_add_duration(text, span);
    if (failure->growth_site) {
        mw_text_add(text, ", mostly from ");
        mw_add_site(text, record, failure->growth_site);
    }
}

void mw_add_diagnosis(struct mw_text *text, const struct mw_record *record,
                      const struct mw_failure *failure)
{
    switch (failure->cause) {
    case MW_CAUSE_TOO_LARGE:
        mw_text_add(text, "too large for the card: %s would not fit even with nothing else on it",
                    MW_SIZE(failure->request));
        break;
    case MW_CAUSE_NEIGHBOUR:
        if (!failure->total) {
            mw_text_add(text, "a neighbour took it, most likely: not even a context fits");
            break;
        }
        mw_text_add(text, "a neighbour took it: other processes hold %s", MW_SIZE(failure->others));
        if (failure->others_rise >= failure->total / 20)
            mw_text_add(text, ", %s more than when this one began", MW_SIZE(failure->others_rise));
        break;
    case MW_CAUSE_SPIKE:
        mw_text_add(text, "a short spike from %s to %s, which nvidia-smi is too slow to show",
                    MW_SIZE(failure->settled), MW_SIZE(needed(failure)));
        break;
    case MW_CAUSE_GROWTH:
        add_growth(text, record, failure);
        break;
    case MW_CAUSE_FULL:
        mw_text_add(text, "simply full: this process needs %s %s",
                    failure->request ? "at least" : "more than",
                    MW_SIZE(needed(failure) + failure->overhead));
        if (mw_is_at_limit(failure))
            mw_text_add(text, ", which is over its --limit");
        if (record->sites[failure->site].traits & MW_IN_OPTIMIZER)
            mw_text_add(text, "; the forward pass fitted, but the optimizer's state does not");
        break;
    default:
        mw_text_add(text, "unknown: the memory that memweir can count does not explain it");
    }
}

static const char *next_step(const struct mw_record *record, const struct mw_failure *failure)
{
    uint32_t traits = record->sites[failure->site].traits;

    switch (failure->cause) {
    case MW_CAUSE_TOO_LARGE:
        return "check the shape that is asked for there, or split the work";
    case MW_CAUSE_NEIGHBOUR:
        return "pick a freer GPU with CUDA_VISIBLE_DEVICES";
    case MW_CAUSE_SPIKE:
        return "size the batch for this peak, not for what nvidia-smi shows, or do that work in "
               "pieces";
    case MW_CAUSE_GROWTH:
        return "find what keeps each step's results; add up a loss with .item(), and store a "
               "tensor with .detach()";
    case MW_CAUSE_FULL:
        if (traits & MW_IN_OPTIMIZER)
            return "use an optimizer with less state (8-bit or SGD), or shard it over GPUs";
        if (traits & MW_IN_LOADING)
            return "load the model in lower precision, or spread it over GPUs";
        return "use a smaller batch or lower precision";
    default:
        return "check ulimit -v and the host's memory, then run again with --record=DIR";
    }
}

/* Rounded up to a figure that one would type. */
static void add_option(struct mw_text *text, const char *name, uint64_t bytes)
{
    bytes = mw_min(bytes, INT64_MAX);
    if (bytes > 4 * MW_GIB)
        mw_text_add(text, "--%s=%luG", name, mw_round_up(bytes, MW_GIB) / MW_GIB);
    else
        mw_text_add(text, "--%s=%luM", name, mw_round_up(mw_max(bytes, 1), 128 * MW_MIB) / MW_MIB);
}

static void add_cure_for_neighbours(struct mw_text *text, const struct mw_failure *failure)
{
    /* A reserve can be had only if the memory was free at the start. */
    bool was_free = failure->others_rise >= mw_excess(failure->request, failure->available);

    if (failure->total && was_free && failure->reserve < needed(failure)) {
        mw_text_add(text, "claim the memory at the start with ");
        add_option(text, "reserve", needed(failure));
        mw_text_add(text, " or more, or ");
    }
    if (!(failure->controls & MW_USES_WAIT))
        mw_text_add(text, "wait for it with --oom-wait=10min, or ");
}

/* Only cuMemAlloc is spilled, and only a small part of a job is worth it. */
static bool spill_would_help(const struct mw_failure *failure)
{
    return strcmp(failure->call, "cuMemAlloc") == 0 &&
           failure->request + failure->spilled <= failure->total / 2;
}

static void add_cure_for_tightness(struct mw_text *text, const struct mw_record *record,
                                   const struct mw_failure *failure)
{
    uint64_t lacking = mw_excess(failure->request, failure->available);
    bool adds_state = record->sites[failure->site].traits & (MW_IN_OPTIMIZER | MW_IN_LOADING);

    if (mw_is_at_limit(failure))
        mw_text_add(text, "raise --limit, or ");
    else if (failure->framework == MW_PYTORCH && !adds_state && lacking <= failure->pooled / 10)
        mw_text_add(text, "free what is stranded in PyTorch's cache with --torch=direct, or ");
    else if (!(failure->controls & MW_USES_PACKED) && failure->request &&
             failure->cached >= mw_max(lacking, failure->total / 100))
        mw_text_add(text, "win back what rounding takes with --arena=packed, or ");
}

void mw_add_next_step(struct mw_text *text, const struct mw_record *record,
                      const struct mw_failure *failure)
{
    bool is_tight = failure->cause == MW_CAUSE_FULL || failure->cause == MW_CAUSE_SPIKE;

    if (failure->cause == MW_CAUSE_NEIGHBOUR)
        add_cure_for_neighbours(text, failure);
    if (is_tight)
        add_cure_for_tightness(text, record, failure);
    mw_text_add(text, "%s", next_step(record, failure));
    if (is_tight && spill_would_help(failure)) {
        mw_text_add(text, "; ");
        add_option(text, "spill", failure->request + failure->spilled);
        mw_text_add(text, " would have served this request, slowly");
    }
}

void mw_add_verdict(struct mw_text *text, const struct mw_record *record,
                    const struct mw_failure *failure)
{
    struct mw_rows rows = {0};

    mw_add_facts(&rows, record, failure);
    mw_add_diagnosis(mw_add_row(&rows, "diagnosis"), record, failure);
    mw_add_next_step(mw_add_row(&rows, "next step"), record, failure);
    mw_add_lines(text, &rows);
}
