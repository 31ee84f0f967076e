/* One step of the job needs more than there is. Which part is too large decides the cure. */
#include "verdict/causes/causes.h"

static bool is(struct mw_case it, enum mw_circumstance circumstance)
{
    return it.tensors->circumstances & circumstance;
}

/* What a smaller batch would shrink. A gradient is as large at any batch. */
static uint64_t of_the_batch(struct mw_case it)
{
    const struct mw_tensor_facts *tensors = it.tensors;
    bool is_scaled = tensors->work == MW_FORWARD ||
                     (tensors->work == MW_BACKWARD && tensors->request <= tensors->of_step) ||
                     (tensors->work == MW_ELSEWHERE && tensors->steps);

    return tensors->of_step + (is_scaled ? tensors->request : 0);
}

static bool batch_matters(struct mw_case it)
{
    const struct mw_tensor_facts *tensors = it.tensors;

    if (!mw_tensors_matter(it) || tensors->work == MW_BUILDING || tensors->work == MW_STEPPING)
        return false;
    if (is(it, MW_HAS_FORECAST) && !tensors->batch_permille)
        return false;
    return of_the_batch(it) >= tensors->room / 10;
}

static bool is_in_a_pass(struct mw_case it)
{
    return it.tensors->work == MW_FORWARD || it.tensors->work == MW_BACKWARD;
}

/* Data that stays on the card is a better thing to remove than the batch or the model. */
static bool data_outweighs(struct mw_case it, uint64_t bytes)
{
    const struct mw_tensor_line *largest = it.tensors->holders;

    return largest->tensor_class == MW_OTHER_TENSORS && largest->bytes > 2 * bytes &&
           largest->bytes > it.tensors->room / 2;
}

bool mw_is_autograd_in_eval(struct mw_case it)
{
    return batch_matters(it) && is(it, MW_MODEL_IN_EVAL) && is(it, MW_GRAD_IS_ON) &&
           !is(it, MW_LOOP_TRAINS) && it.tensors->held[MW_ACTIVATIONS] >= 2 * it.tensors->request;
}

void mw_explain_autograd_in_eval(struct mw_text *text, struct mw_case it)
{
    mw_text_add(text,
                "the model is in eval mode but autograd is on, so it has saved %s for a "
                "backward pass",
                MW_SIZE(it.tensors->held[MW_ACTIVATIONS]));
}

void mw_cure_autograd_in_eval(struct mw_text *text, struct mw_case it)
{
    mw_text_add(text, "put the call");
    mw_add_place(text, it, "at", it.tensors->caller);
    mw_text_add(text, " under torch.no_grad(); if it does need gradients, use a smaller batch");
}

static void add_batch(struct mw_text *text, struct mw_case it)
{
    uint64_t permille = it.tensors->batch_permille;

    if (permille && permille < 1000) {
        mw_text_add(text, "at most ");
        mw_add_percent(text, permille);
        mw_text_add(text, " of this size (an estimate)");
    }
}

static bool has_batch(struct mw_case it)
{
    return it.tensors->batch_permille && it.tensors->batch_permille < 1000;
}

bool mw_is_long_sample(struct mw_case it)
{
    return batch_matters(it) && it.tensors->sample_permille >= 1500;
}

void mw_explain_long_sample(struct mw_text *text, struct mw_case it)
{
    uint64_t permille = it.tensors->sample_permille;

    mw_text_add(text,
                "one overlong sample or batch: step %lu is about %lu.%lu times as large as "
                "the usual one, which fits",
                it.tensors->steps, permille / 1000, permille % 1000 / 100);
}

void mw_cure_long_sample(struct mw_text *text, struct mw_case it)
{
    mw_text_add(text, "truncate or skip the longest samples, or batch by total length");
    if (has_batch(it)) {
        mw_text_add(text, ", so that a step is ");
        add_batch(text, it);
    }
}

bool mw_is_optimizer_state(struct mw_case it)
{
    const struct mw_tensor_facts *tensors = it.tensors;

    if (!mw_tensors_matter(it))
        return it.failure->sight != MW_TENSORS_SEEN && mw_traits_of(it) & MW_IN_OPTIMIZER;
    return tensors->work == MW_STEPPING || (is_in_a_pass(it) && !batch_matters(it) &&
                                            tensors->held[MW_OPTIMIZER_STATE] >= tensors->room / 5);
}

void mw_explain_optimizer_state(struct mw_text *text, struct mw_case it)
{
    const uint64_t *held = it.tensors->held;

    if (!mw_tensors_matter(it))
        mw_text_add(text, "the forward pass fitted, but the optimizer's state does not");
    else if (is(it, MW_IN_FOREACH_STEP))
        mw_text_add(text,
                    "the optimizer's %s of state fits, but the temporaries of its step do not",
                    MW_SIZE(held[MW_OPTIMIZER_STATE]));
    else
        mw_text_add(text,
                    "the optimizer's state, %s%s, does not fit beside %s of weights and "
                    "their gradients",
                    MW_SIZE(held[MW_OPTIMIZER_STATE]),
                    it.tensors->work == MW_STEPPING ? " so far" : "", MW_SIZE(held[MW_PARAMETERS]));
}

void mw_cure_optimizer_state(struct mw_text *text, struct mw_case it)
{
    uint64_t state = it.tensors->held[MW_OPTIMIZER_STATE];

    mw_add_cure_for_limit(text, it);
    if (is(it, MW_IN_FOREACH_STEP))
        mw_text_add(text, "give the optimizer foreach=False or fused=True, or ");
    mw_text_add(text, "use an optimizer with less state (SGD or 8-bit), or shard it over GPUs");
    if (state)
        mw_text_add(text, "; plain SGD would save %s or more, and 8 bits about %s", MW_SIZE(state),
                    MW_SIZE(state / 4 * 3));
}

bool mw_is_weights(struct mw_case it)
{
    const struct mw_tensor_facts *tensors = it.tensors;
    uint64_t model = tensors->held[MW_PARAMETERS] + tensors->held[MW_GRADIENTS];

    if (!mw_tensors_matter(it))
        return it.failure->sight != MW_TENSORS_SEEN && mw_traits_of(it) & MW_IN_LOADING;
    if (tensors->work == MW_BUILDING)
        return !data_outweighs(it, model + tensors->request);
    return model >= tensors->room / 2 && !batch_matters(it) &&
           (is_in_a_pass(it) || tensors->request < tensors->room / 10);
}

void mw_explain_weights(struct mw_text *text, struct mw_case it)
{
    const uint64_t *held = it.tensors->held;

    if (!mw_tensors_matter(it))
        mw_text_add(text, "the model's weights alone do not fit");
    else if (it.tensors->work == MW_BUILDING)
        mw_text_add(text, "the model's weights alone do not fit: %s of them filled the card",
                    MW_SIZE(held[MW_PARAMETERS]));
    else if (it.tensors->work == MW_BACKWARD || held[MW_GRADIENTS])
        mw_text_add(text, "the model's %s of weights fit, but not their gradients too",
                    MW_SIZE(held[MW_PARAMETERS]));
    else
        mw_text_add(text, "the model's %s of weights leave no room to run it",
                    MW_SIZE(held[MW_PARAMETERS]));
}

void mw_cure_weights(struct mw_text *text, struct mw_case it)
{
    mw_add_cure_for_limit(text, it);
    mw_text_add(text, "load the model in lower precision (bfloat16 halves float32), or quantize, "
                      "offload or shard it");
    if (it.tensors->work == MW_BACKWARD)
        mw_text_add(text, ", or train fewer of its weights");
}

bool mw_is_activations(struct mw_case it)
{
    return batch_matters(it) && (is_in_a_pass(it) || it.tensors->of_step >= it.tensors->request) &&
           !data_outweighs(it, of_the_batch(it));
}

void mw_explain_activations(struct mw_text *text, struct mw_case it)
{
    mw_text_add(text, "the activations of one %s do not fit: they had reached %s",
                is(it, MW_GRAD_IS_ON) ? "training step" : "forward pass",
                MW_SIZE(of_the_batch(it)));
    if (mw_is_at_limit(it.failure))
        mw_text_add(text, ", which with the rest is over --limit");
}

void mw_cure_activations(struct mw_text *text, struct mw_case it)
{
    mw_add_cure_for_limit(text, it);
    mw_text_add(text, "use a smaller batch%s", has_batch(it) ? ", " : "");
    add_batch(text, it);
    if (is(it, MW_GRAD_IS_ON))
        mw_text_add(text, ", and accumulate gradients; or use gradient checkpointing, or autocast");
    else
        mw_text_add(text, ", or lower precision");
}
