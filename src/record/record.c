#include "record/record.h"

#include <stddef.h>

#include "base/compiler.h"

const char *mw_framework_name(uint64_t framework)
{
    static const char names[][12] = {"", "PyTorch", "CuPy", "JAX", "TensorFlow", "RMM"};

    return names[framework < MW_COUNT(names) ? framework : 0];
}

const char *mw_class_name(uint64_t tensor_class)
{
    static const char names[MW_CLASSES][12] = {"parameters", "gradients", "optimizer",
                                               "activations", "other"};

    return names[mw_min(tensor_class, MW_OTHER_TENSORS)];
}

/* Takes the place of the last sample if that is of the same stretch. */
static void append(struct mw_timeline *timeline, struct mw_sample sample)
{
    const struct mw_sample *last = timeline->count ? &timeline->samples[timeline->count - 1] : NULL;

    if (last && last->ms >> timeline->stretch_bits >= sample.ms >> timeline->stretch_bits) {
        sample.ms = mw_max(sample.ms, last->ms);
        sample.peak = mw_max(sample.peak, last->peak);
        timeline->count--;
    }
    timeline->samples[timeline->count++] = sample;
}

void mw_timeline_add(struct mw_timeline *timeline, struct mw_sample sample)
{
    while (timeline->count == MW_MOST_SAMPLES) {
        timeline->stretch_bits++;
        timeline->count = 0;
        for (unsigned i = 0; i < MW_MOST_SAMPLES; i++)
            append(timeline, timeline->samples[i]);
    }
    sample.peak = mw_max(sample.peak, sample.live);
    append(timeline, sample);
}

static void append_tensors(struct mw_tensor_timeline *timeline, struct mw_tensor_sample sample)
{
    struct mw_tensor_sample *last =
        timeline->count ? &timeline->samples[timeline->count - 1] : NULL;

    if (!last || last->ms >> timeline->stretch_bits < sample.ms >> timeline->stretch_bits)
        timeline->samples[timeline->count++] = sample;
    else if (mw_sum_of_classes(sample.held) >= mw_sum_of_classes(last->held))
        *last = sample;
    else
        last->ms = mw_max(last->ms, sample.ms);
}

void mw_tensor_timeline_add(struct mw_tensor_timeline *timeline, struct mw_tensor_sample sample)
{
    while (timeline->count == MW_MOST_SAMPLES) {
        timeline->stretch_bits++;
        timeline->count = 0;
        for (unsigned i = 0; i < MW_MOST_SAMPLES; i++)
            append_tensors(timeline, timeline->samples[i]);
    }
    append_tensors(timeline, sample);
}
