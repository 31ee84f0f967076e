/* Cuts a job into steps, and logs what each takes and gives back. The caller provides the locking.
 *
 * A step begins with a forward pass that follows a backward pass, or with one that enters the model
 * where this step already has. So it needs no clock, and knows no names. */
#pragma once

#include "tensors/birth.h"
#include "verdict/trend.h"

/* How a tensor's size would follow the batch's. */
enum mw_scaling {
    MW_FIXED,
    MW_SCALED,
    MW_EITHER, /* as large as a weight, which may be chance: a forecast assumes the worse */
    MW_STATE,  /* the optimizer's: fixed, and there from the start in every later step */
    MW_SCALINGS,
};

struct mw_event {
    int64_t change : 61;
    uint64_t scaling : 3;
};

enum { MW_MOST_EVENTS = 1 << 18, MW_MOST_ENTRIES = 32, MW_REMEMBERED_FAILURES = 16 };

struct mw_step {
    struct mw_event *events; /* NULL if there was no memory */
    uint32_t count;          /* goes on past MW_MOST_EVENTS, but then the log is of no use */
    uint32_t forward_count;  /* the events before its backward pass */
    uint64_t start[MW_SCALINGS];
    uint64_t peak;
    uint64_t volume; /* all scaled bytes of its forward pass */
    uint32_t caller;
    bool grad_is_on, has_backward;
};

struct mw_steps {
    uint32_t number; /* 0 before the first */
    struct mw_step now;

    /* The largest whole step so far, and the others of its loop. */
    struct mw_step model;
    uint64_t loop_steps, loop_volume;
    uint64_t loop_records; /* steps that were much larger than all before them */

    unsigned entry_count;
    uint64_t entries[MW_MOST_ENTRIES];
    uint64_t last_signature; /* 0 after an allocation outside the model */

    uint32_t trained_caller; /* plus one, of the last step with a backward pass */
    bool has_stepped;

    uint32_t failed_at; /* plus one, the count of `now` when it ran out of memory */
    bool failed_inside; /* the model or the optimizer */
    uint32_t failures[MW_REMEMBERED_FAILURES], failure_count;

    struct mw_trend trend; /* of what steps hand on to the next */
};

static inline bool mw_steps_is_new(const struct mw_steps *steps, const struct mw_birth *birth)
{
    if (birth->work != MW_FORWARD || birth->signature == steps->last_signature)
        return false;
    bool is_new = !steps->number || steps->now.has_backward;
    for (unsigned i = 0; i < steps->entry_count; i++)
        is_new |= steps->entries[i] == birth->signature;
    return is_new;
}

/* `level` is all that is live, and `carried` the part that is not the model or the optimizer. */
void mw_steps_begin(struct mw_steps *steps, const struct mw_birth *birth, uint64_t level,
                    uint64_t carried, uint64_t ms);

static inline uint32_t mw_step_log(struct mw_step *step, int64_t change, enum mw_scaling scaling)
{
    if (step->events && step->count < MW_MOST_EVENTS)
        step->events[step->count] = (struct mw_event){change, scaling};
    return step->count < UINT32_MAX ? step->count++ : step->count;
}

/* Returns its place in the log. `level` includes it. */
static inline uint32_t mw_steps_note_birth(struct mw_steps *steps, const struct mw_birth *birth,
                                           uint64_t size, enum mw_scaling scaling, uint64_t level)
{
    struct mw_step *now = &steps->now;

    if (birth->work == MW_FORWARD && !steps->last_signature && steps->entry_count < MW_MOST_ENTRIES)
        steps->entries[steps->entry_count++] = birth->signature;
    steps->last_signature = birth->work == MW_FORWARD ? birth->signature : 0;
    /* cuDNN tries for workspaces that it can do without, so a step may go on after a failure. */
    steps->failed_at = birth->work == MW_ELSEWHERE ? steps->failed_at : 0;
    steps->has_stepped |= birth->work == MW_STEPPING && now->has_backward;
    now->has_backward |= birth->work == MW_BACKWARD;
    now->peak = level > now->peak ? level : now->peak;
    if (!now->has_backward) {
        now->forward_count = now->count + 1;
        now->volume += scaling == MW_SCALED ? size : 0;
    }
    return mw_step_log(now, (int64_t)size, scaling);
}

/* `scaling` is the last word on it, and replaces what was logged at its birth. */
void mw_steps_note_death(struct mw_steps *steps, uint32_t step, uint32_t event, uint64_t size,
                         enum mw_scaling scaling);

void mw_steps_note_failure(struct mw_steps *steps, enum mw_work work);

/* Whether this step has failed, and the request is for another attempt. */
bool mw_steps_is_retry(const struct mw_steps *steps, const struct mw_birth *asker);

/* Whether a lack of memory ended that step. */
bool mw_steps_has_failed(const struct mw_steps *steps, uint32_t number);

static inline bool mw_steps_are_of_one_loop(const struct mw_step *a, const struct mw_step *b)
{
    return a->caller == b->caller && a->grad_is_on == b->grad_is_on;
}
