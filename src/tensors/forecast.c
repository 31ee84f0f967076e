#include "tensors/forecast.h"

#include "base/compiler.h"

#define LARGEST_SCALE 1000.0

/* Without a step of an optimizer, its state may be yet to come. */
enum { STEPS_WITHOUT_OPTIMIZER = 256, STEPS_OF_A_HABIT = 4 };

/* PyTorch's cache never packs tensors whole. docs/benchmarks.md has the measurement. */
#define SCALED_WASTE 1.09
#define FIXED_WASTE 1.015

static double smaller(double a, double b)
{
    return a < b ? a : b;
}

/* The scale at which these levels just fit. */
static double scale_for(const double levels[MW_SCALINGS], double room)
{
    double left = room - (levels[MW_FIXED] + levels[MW_STATE]) * FIXED_WASTE;
    double scaled = levels[MW_SCALED] * SCALED_WASTE, either = levels[MW_EITHER];

    if (left >= scaled + either)
        return scaled + either > 0 ? left / (scaled + either) : LARGEST_SCALE;
    return left > either && scaled > 0 ? (left - either) / scaled : 0;
}

/* `extra` is fixed memory that the forward pass has beside it now, and did not have then. */
static double replay(const struct mw_step *step, double room, double extra)
{
    double levels[MW_SCALINGS], scale = LARGEST_SCALE;

    for (int i = 0; i < MW_SCALINGS; i++)
        levels[i] = (double)step->start[i];
    for (uint32_t i = 0; i < step->count; i++)
        if (step->events[i].scaling == MW_STATE)
            levels[MW_STATE] += (double)step->events[i].change;
    extra = extra - levels[MW_FIXED] - levels[MW_STATE];
    for (uint32_t i = 0; i < step->count; i++) {
        struct mw_event event = step->events[i];
        if (event.scaling != MW_STATE)
            levels[event.scaling] += (double)event.change;
        if (event.change > 0)
            scale =
                smaller(scale, scale_for(levels, i < step->forward_count && extra > 0 ? room - extra
                                                                                      : room));
    }
    return scale;
}

static bool is_known(const struct mw_steps *steps)
{
    return steps->model.volume && (!steps->model.has_backward || steps->has_stepped ||
                                   steps->loop_steps >= STEPS_WITHOUT_OPTIMIZER);
}

uint64_t mw_forecast_headroom(const struct mw_steps *steps, uint64_t room)
{
    return is_known(steps) ? (uint64_t)(1000 * replay(&steps->model, (double)room, 0)) : 0;
}

/* The size of the next birth in the forward pass that may follow the batch, or 0. */
static uint64_t next_birth(const struct mw_step *step, uint32_t *at)
{
    for (; *at < mw_min(step->forward_count, MW_MOST_EVENTS); ++*at)
        if (step->events[*at].change > 0 && step->events[*at].scaling != MW_FIXED)
            return (uint64_t)step->events[(*at)++].change;
    return 0;
}

/* The failed step over the model, by the allocations that both have made. Those that are equal in
 * both do not depend on the batch. */
static double size_of_step(const struct mw_steps *steps, uint64_t request)
{
    uint64_t now = 0, then = 0, all = 0;
    uint32_t at_now = 0, at_then = 0;

    for (uint64_t size, earlier; (earlier = next_birth(&steps->model, &at_then));) {
        if (!(size = next_birth(&steps->now, &at_now))) {
            size = steps->now.has_backward ? 0 : request;
            request = 0;
        }
        if (!size)
            break;
        all += earlier;
        now += size == earlier ? 0 : size;
        then += size == earlier ? 0 : earlier;
    }
    return then > all / 10 ? (double)now / (double)then : 1;
}

void mw_forecast_failure(const struct mw_steps *steps, uint64_t request, uint64_t scaled,
                         struct mw_tensor_facts *facts)
{
    const struct mw_step *model = &steps->model;

    if (!model->volume || !steps->now.events || !mw_steps_are_of_one_loop(&steps->now, model) ||
        facts->work == MW_BUILDING)
        return;
    double size = size_of_step(steps, request), room = (double)facts->room;
    double fixed = (double)mw_excess(mw_sum_of_classes(facts->held), scaled);

    /* A search for the largest batch sets a record at each step. */
    if (size > 1.05 && steps->loop_steps >= STEPS_OF_A_HABIT &&
        steps->loop_records < steps->loop_steps - steps->loop_steps / 4)
        facts->sample_permille = (uint64_t)(1000 * size * (double)model->volume *
                                            (double)steps->loop_steps / (double)steps->loop_volume);
    if (!is_known(steps))
        return;
    bool request_is_fixed = facts->work == MW_STEPPING;
    double at_failure[MW_SCALINGS] = {[MW_FIXED] = fixed + (request_is_fixed ? (double)request : 0),
                                      [MW_SCALED] = (double)scaled +
                                                    (request_is_fixed ? 0 : (double)request)};
    double share = smaller(replay(model, room, steps->now.has_backward ? 0 : fixed) / size,
                           scale_for(at_failure, room));
    facts->batch_permille = (uint64_t)(1000 * share);
    facts->circumstances |= MW_HAS_FORECAST;
}
