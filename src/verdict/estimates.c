/* What would make a job's tensors fit, in figures. */
#include "verdict/verdict.h"

void mw_add_percent(struct mw_text *text, uint64_t permille)
{
    if (permille >= 100)
        mw_text_add(text, "%lu%%", permille / 10);
    else
        mw_text_add(text, "%lu.%lu%%", permille / 10, permille % 10);
}

void mw_add_headroom(struct mw_text *text, uint64_t permille)
{
    enum { HARDLY_MORE = 1050, FAR_MORE = 20000 };

    if (permille < HARDLY_MORE)
        mw_text_add(text, "the batch is about as large as fits (an estimate)");
    else if (permille > FAR_MORE)
        mw_text_add(text, "the batch could be over %d times as large (an estimate)",
                    FAR_MORE / 1000);
    else
        mw_text_add(text, "the batch could be %lu.%lu%lu times as large (an estimate)",
                    permille / 1000, permille / 100 % 10, permille / 10 % 10);
}

static void add_floor(struct mw_text *text, const struct mw_tensor_facts *tensors)
{
    const uint64_t *held = tensors->held;
    uint64_t floor = held[MW_PARAMETERS] + held[MW_GRADIENTS] + held[MW_OPTIMIZER_STATE];
    bool is_whole = tensors->circumstances & MW_HAS_STEPPED || held[MW_OPTIMIZER_STATE];
    bool may_train = tensors->circumstances & MW_GRAD_IS_ON && tensors->work != MW_BUILDING &&
                     !(tensors->circumstances & MW_MODEL_IN_EVAL);

    mw_text_add(text, "at least %s at any batch, of the %s that tensors can have", MW_SIZE(floor),
                MW_SIZE(tensors->room));
    /* Frozen weights cannot be told from the others before the first step is over. */
    if (!is_whole && may_train)
        mw_text_add(text, "; %s if all weights are trained with Adam",
                    MW_SIZE(4 * held[MW_PARAMETERS]));
}

void mw_add_estimates(struct mw_rows *rows, const struct mw_failure *failure)
{
    const struct mw_tensor_facts *tensors = &failure->tensors;
    uint64_t activations = tensors->held[MW_ACTIVATIONS], weights = tensors->held[MW_PARAMETERS];
    uint64_t cause = failure->second_cause ? failure->second_cause : failure->cause;
    bool is_need = cause == MW_CAUSE_WEIGHTS || cause == MW_CAUSE_OPTIMIZER_STATE ||
                   cause == MW_CAUSE_ACTIVATIONS || cause == MW_CAUSE_LONG_SAMPLE;

    if (!is_need || !weights || tensors->work == MW_BUILDING)
        return;
    add_floor(mw_add_row(rows, "the floor"), tensors);
    struct mw_text *text = mw_add_row(rows, "estimates");
    mw_text_add(text,
                "from float32, half precision would save %s of the activations so far and %s "
                "of the weights",
                MW_SIZE(activations / 2), MW_SIZE(weights / 2));
    if (mw_would_fit_unfragmented(failure))
        mw_text_add(mw_add_row(rows, NULL),
                    "without fragmentation this request would have fitted, %s",
                    tensors->circumstances & MW_HAS_FORECAST && tensors->batch_permille < 900
                        ? "but not the whole step"
                        : "though later ones might not");
    else
        mw_text_add(mw_add_row(rows, NULL),
                    "this request would not fit without fragmentation either");
}
