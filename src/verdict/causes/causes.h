/* The three functions of each cause, which cause.c's table puts in order, and what they share. */
#pragma once

#include "verdict/verdict.h"

struct mw_case {
    const struct mw_record *record;
    const struct mw_failure *failure;
    const struct mw_tensor_facts *tensors; /* the failure's */
};

/* Whether the facts fit it, one sentence on why, and one on what to do. */
#define MW_CAUSE(name)                                               \
    bool mw_is_##name(struct mw_case it);                            \
    void mw_explain_##name(struct mw_text *text, struct mw_case it); \
    void mw_cure_##name(struct mw_text *text, struct mw_case it)

/* amount.c: nothing but too much. */
MW_CAUSE(too_large);
MW_CAUSE(spike);
MW_CAUSE(full);

/* elsewhere.c: it is not the program's data that fills the card. */
MW_CAUSE(driver_start);
MW_CAUSE(pinned_host);
MW_CAUSE(torch_limit);
MW_CAUSE(preallocation);
MW_CAUSE(graphs);
MW_CAUSE(idle_pool);
MW_CAUSE(fragmentation);
MW_CAUSE(unknown);

/* others.c: other processes. */
MW_CAUSE(one_card);
MW_CAUSE(own_workers);
MW_CAUSE(neighbour);

/* kept.c: what should have gone is still there. */
MW_CAUSE(leftovers);
MW_CAUSE(uncollected);
MW_CAUSE(checkpoint);
MW_CAUSE(kv_cache);
MW_CAUSE(growth);

/* model.c: what a step needs. */
MW_CAUSE(autograd_in_eval);
MW_CAUSE(long_sample);
MW_CAUSE(weights);
MW_CAUSE(optimizer_state);
MW_CAUSE(activations);

/* The facts leave room for another cause beside the one that they fit. */
bool mw_others_hold_a_minority(struct mw_case it);
bool mw_fragmentation_is_slight(struct mw_case it);

/* Whether the request seems to fit, so that what ran out is not the card's memory. */
bool mw_seems_to_fit(const struct mw_failure *failure);

static inline uint64_t mw_own_bytes(const struct mw_failure *failure)
{
    return failure->live + failure->pooled + failure->cached;
}

static inline uint64_t mw_lacking(const struct mw_failure *failure)
{
    return mw_excess(failure->request, failure->available);
}

static inline uint32_t mw_traits_of(struct mw_case it)
{
    return it.record->sites[it.failure->site].traits;
}

/* Whether PyTorch's tensors are known, and are enough of the process's memory to explain it. */
static inline bool mw_tensors_matter(struct mw_case it)
{
    return it.failure->sight == MW_TENSORS_SEEN &&
           mw_sum_of_classes(it.tensors->held) + it.tensors->idle + it.tensors->request >=
               mw_own_bytes(it.failure) / 2;
}

/* "--reserve=7G", rounded up to a figure that one would type. */
void mw_add_option(struct mw_text *text, const char *name, uint64_t bytes);

/* " from Python line ...", with the word given. Nothing for site 0. */
void mw_add_place(struct mw_text *text, struct mw_case it, const char *word, uint64_t site);

/* "raise --limit, or ", where that is what refused. */
void mw_add_cure_for_limit(struct mw_text *text, struct mw_case it);

/* "; --spill=1G would have served this request, slowly", where that is so. */
void mw_add_offer_of_spill(struct mw_text *text, struct mw_case it);
