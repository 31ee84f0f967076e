/* The diagnosis and the next step, one sentence each. */
#include "record/verdict.h"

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

    mw_text_add(text, "steady growth of %s %s for ", MW_SIZE(failure->growth / span * unit),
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

void mw_add_next_step(struct mw_text *text, const struct mw_record *record,
                      const struct mw_failure *failure)
{
    mw_text_add(text, "%s", next_step(record, failure));
}
