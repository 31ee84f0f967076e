/* Picks one diagnosis. Several may hold at once, so the order is that of the most useful remedy. */
#include <string.h>

#include "verdict/verdict.h"

const char *mw_cause_name(uint64_t cause)
{
    static const char names[MW_CAUSE_COUNT][12] = {"unknown", "too-large", "neighbour",
                                                   "spike",   "growth",    "full"};

    return names[cause < MW_CAUSE_COUNT ? cause : 0];
}

bool mw_is_at_limit(const struct mw_failure *failure)
{
    uint64_t own = failure->live + failure->pooled + failure->cached + failure->overhead;

    return failure->limit && failure->request &&
           failure->request + 2 * MW_MIB > mw_excess(failure->limit, own);
}

static bool is_spike(const struct mw_record *record, const struct mw_failure *failure)
{
    uint64_t ceiling =
        mw_is_at_limit(failure) ? failure->limit : mw_excess(failure->total, failure->others);
    uint64_t room = mw_excess(ceiling, failure->overhead);

    /* Weights and optimizer state come as fast as a spike does, but they stay. */
    return !(record->sites[failure->site].traits & (MW_IN_OPTIMIZER | MW_IN_LOADING)) &&
           failure->settled >= room / 20 && failure->settled <= room / 4 * 3;
}

enum mw_cause mw_cause_of(const struct mw_record *record, const struct mw_failure *failure)
{
    uint64_t total = failure->total, own = failure->live + failure->pooled + failure->cached;
    uint64_t lacking = mw_excess(failure->request, failure->available);
    bool others_matter = failure->others >= mw_max(lacking, total / 20);

    /* With no context, the card could not be asked. A process that holds nothing cannot fill it. */
    if (!total)
        return own || !strstr(failure->call, "Ctx") ? MW_CAUSE_UNKNOWN : MW_CAUSE_NEIGHBOUR;
    if (failure->request > total || (!own && !others_matter && lacking))
        return MW_CAUSE_TOO_LARGE;
    if (mw_is_at_limit(failure)) {
        if (failure->growth >= mw_max(failure->request, failure->limit / 20))
            return MW_CAUSE_GROWTH;
        return is_spike(record, failure) ? MW_CAUSE_SPIKE : MW_CAUSE_FULL;
    }
    /* The request seems to fit, so what ran out is not the card's memory. */
    if (failure->available >= failure->request + mw_max(total / 10, 8 * MW_MIB) &&
        (failure->request || failure->available >= 2 * MW_GIB))
        return MW_CAUSE_UNKNOWN;
    if (others_matter &&
        failure->others_rise >= mw_max(mw_max(lacking, total / 20), failure->growth))
        return MW_CAUSE_NEIGHBOUR;
    if (failure->growth >= mw_max(failure->request, total / 20))
        return MW_CAUSE_GROWTH;
    if (others_matter && failure->others >= total / 10)
        return MW_CAUSE_NEIGHBOUR;
    /* Most of it is in code, arrays or graphs, which are not counted. */
    if (failure->overhead > mw_max(own + failure->request, total / 2))
        return MW_CAUSE_UNKNOWN;
    return is_spike(record, failure) ? MW_CAUSE_SPIKE : MW_CAUSE_FULL;
}
