#include "tensors/census.h"

#include <string.h>

#include "tensors/forecast.h"

/* Without modules there are no steps, so this many tensors from one line are a loop. */
enum { TENSORS_OF_A_LOOP = 16, TENSORS_OF_A_CACHE = 3 };

enum sum {
    LEFTOVER,
    STALE,
    LOADED,
    LOADED_WEIGHTS,
    CACHE,
    OLD,         /* made before the last step, and by a step */
    YOUNG,       /* by the last step or this one */
    YOUNG_INNER, /* the part of that from inside the model */
    PILE,        /* outside the model, with no step between them */
    OF_STEP,
    FOREACH,
    SUMS,
};

static struct line {
    uint64_t sums[SUMS];
    uint64_t bytes[MW_CLASSES];
    uint32_t counts[MW_CLASSES];
    uint32_t old_count, pile_count;
    uint32_t first_step, last_step; /* of OLD */
} lines[MW_MOST_SITES];

static void count_by_age(const struct mw_book *book, const struct mw_tensor *tensor, bool is_retry,
                         struct line *line)
{
    uint32_t age = book->steps.number - tensor->step;

    if (age ? mw_steps_has_failed(&book->steps, tensor->step) : is_retry) {
        line->sums[LEFTOVER] += tensor->size;
    } else if (age > 1 && tensor->step) {
        line->sums[OLD] += tensor->size;
        line->first_step =
            line->old_count++ ? mw_min(line->first_step, tensor->step) : tensor->step;
        line->last_step = (uint32_t)mw_max(line->last_step, tensor->step);
    } else if (age <= 1 && tensor->step) {
        line->sums[YOUNG] += tensor->size;
        line->sums[YOUNG_INNER] += tensor->work == MW_FORWARD ? tensor->size : 0;
        line->sums[OF_STEP] += age ? 0 : tensor->size;
    }
    if (!age && tensor->work == MW_ELSEWHERE) {
        line->sums[PILE] += tensor->size;
        line->pile_count++;
    }
}

static void count(const struct mw_book *book, const struct mw_tensor *tensor, bool is_retry)
{
    struct line *line = &lines[tensor->origin->site];
    const uint64_t *now = book->sums.now;
    bool is_spare_gradient =
        tensor->tensor_class == MW_GRADIENTS && now[MW_GRADIENTS] > 2 * now[MW_PARAMETERS];
    bool follows_batch = tensor->scaling == MW_SCALED || tensor->scaling == MW_EITHER;

    line->bytes[tensor->tensor_class] += tensor->size;
    line->counts[tensor->tensor_class]++;
    if (tensor->marks & MW_FOR_FOREACH && tensor->spell == book->spell) {
        line->sums[FOREACH] += tensor->size;
    } else if (tensor->marks & MW_FROM_A_FILE) {
        line->sums[LOADED] += tensor->size;
        line->sums[LOADED_WEIGHTS] += mw_book_is_like_a_weight(book, tensor->size) * tensor->size;
    } else if (follows_batch || is_spare_gradient) {
        count_by_age(book, tensor, is_retry, line);
        line->sums[CACHE] += tensor->marks & MW_FOR_KV_CACHE ? tensor->size : 0;
    } else if (tensor->tensor_class < MW_ACTIVATIONS && tensor->build != book->builds.number) {
        line->sums[tensor->build + 1 == book->builds.failed ? LEFTOVER : STALE] += tensor->size;
    }
}

static struct mw_share share_of(enum sum sum)
{
    struct mw_share share = {0};

    for (uint32_t site = 0; site < MW_MOST_SITES; site++) {
        share.bytes += lines[site].sums[sum];
        if (lines[site].sums[sum] > lines[share.site].sums[sum])
            share.site = site;
    }
    return share;
}

static uint32_t main_module(const struct mw_book *book, uint32_t site, uint32_t tensor_class)
{
    const struct mw_origin *best = NULL;

    for (const struct mw_origin *at = NULL; (at = mw_table_next(&book->origins, at));)
        if (at->site == site &&
            (!best || at->sums.now[tensor_class] > best->sums.now[tensor_class]))
            best = at;
    return best ? best->module : 0;
}

static void list_lines(const struct mw_book *book, struct mw_tensor_facts *facts)
{
    struct mw_tensor_line *top = facts->holders;

    for (uint32_t i = 0; i < MW_MOST_SITES * MW_CLASSES; i++) {
        uint32_t site = i / MW_CLASSES, tensor_class = i % MW_CLASSES, at = MW_TOP_HOLDERS;
        uint64_t bytes = lines[site].bytes[tensor_class];
        facts->holder_count += bytes > 0;
        while (at && top[at - 1].bytes < bytes)
            at--;
        if (at == MW_TOP_HOLDERS)
            continue;
        memmove(&top[at + 1], &top[at], (MW_TOP_HOLDERS - 1 - at) * sizeof *top);
        top[at] =
            (struct mw_tensor_line){site, 0, tensor_class, lines[site].counts[tensor_class], bytes};
    }
    for (int i = 0; i < MW_TOP_HOLDERS && top[i].bytes; i++)
        top[i].module = main_module(book, top[i].site, top[i].tensor_class);
}

static void set_growth(struct mw_failure *failure, uint64_t bytes, uint64_t site, uint64_t steps,
                       uint64_t blocks)
{
    failure->growth = bytes;
    failure->growth_site = site;
    failure->growth_steps = steps;
    failure->growth_blocks = blocks;
}

static void find_growth(const struct mw_book *book, const struct mw_birth *asker,
                        struct mw_failure *failure)
{
    struct mw_growth rise = mw_trend_growth(&book->steps.trend, book->steps.number);
    struct mw_share old = share_of(OLD), young = share_of(YOUNG), pile = share_of(PILE);
    const struct line *keeper = &lines[old.site];
    struct mw_tensor_facts *facts = &failure->tensors;
    bool is_inner = lines[young.site].sums[YOUNG_INNER] > lines[young.site].sums[YOUNG] / 2;

    set_growth(failure, 0, 0, 0, 0);
    failure->growth_ms = rise.ms;
    if (rise.bytes && old.bytes >= rise.bytes / 2) {
        set_growth(failure, rise.bytes, old.site, rise.rounds, keeper->old_count);
    } else if (rise.bytes && !is_inner) {
        /* Each step makes a longer copy of what the last one left. */
        set_growth(failure, rise.bytes, young.site, rise.rounds, 0);
    } else if (rise.bytes && !book->steps.now.grad_is_on && book->handed_on >= TENSORS_OF_A_CACHE) {
        if (rise.bytes > facts->cache.bytes)
            facts->cache = (struct mw_share){rise.bytes, young.site};
    } else if (old.bytes >= facts->room / 4 && keeper->last_step > keeper->first_step) {
        /* Too few steps for a trend, or too uneven. */
        set_growth(failure, old.bytes, old.site, keeper->last_step - keeper->first_step + 1,
                   keeper->old_count);
    } else if (lines[pile.site].pile_count >= TENSORS_OF_A_LOOP && asker->work == MW_ELSEWHERE) {
        set_growth(failure, lines[pile.site].sums[PILE], pile.site, 0, lines[pile.site].pile_count);
    }
}

static uint64_t circumstances_of(const struct mw_steps *steps, const struct mw_birth *asker)
{
    /* The request may be the first of a new pass. */
    bool is_new = mw_steps_is_new(steps, asker);
    uint32_t caller = is_new ? asker->caller : steps->now.caller;
    bool grad_is_on = is_new || !steps->number ? asker->grad_is_on : steps->now.grad_is_on;
    bool trains = steps->trained_caller == caller + 1 ||
                  (steps->now.has_backward && steps->now.caller == caller);

    return (grad_is_on ? MW_GRAD_IS_ON : 0) | (trains ? MW_LOOP_TRAINS : 0) |
           (steps->has_stepped ? MW_HAS_STEPPED : 0);
}

/* Such a step makes only temporaries, but for SGD's first, which makes all its state there. */
static void set_temporaries_apart(struct mw_tensor_facts *facts)
{
    uint64_t bytes = share_of(FOREACH).bytes;

    if (facts->held[MW_OPTIMIZER_STATE] <= bytes)
        return;
    facts->held[MW_OPTIMIZER_STATE] -= bytes;
    facts->held[MW_OTHER_TENSORS] += bytes;
    facts->circumstances |= MW_IN_FOREACH_STEP;
}

void mw_census_failure(const struct mw_book *book, const struct mw_birth *asker,
                       struct mw_failure *failure)
{
    struct mw_tensor_facts *facts = &failure->tensors;
    bool is_loss = asker->work == MW_ELSEWHERE && book->work == MW_FORWARD;
    bool is_retry = mw_steps_is_retry(&book->steps, asker);

    memset(lines, 0, sizeof lines);
    for (const struct mw_tensor *at = NULL; (at = mw_table_next(&book->tensors, at));)
        count(book, at, is_retry);
    memcpy(facts->held, book->sums.now, sizeof facts->held);
    if (asker->marks & MW_FOR_FOREACH)
        set_temporaries_apart(facts);
    facts->work = is_loss && !(asker->marks & MW_FROM_A_FILE) ? MW_FORWARD : asker->work;
    facts->circumstances |= circumstances_of(&book->steps, asker);
    facts->steps = book->steps.number;
    facts->caller = asker->work == MW_FORWARD || asker->work == MW_BUILDING
                        ? asker->caller
                        : book->steps.now.caller;
    facts->of_step = share_of(OF_STEP).bytes;
    facts->leftover = share_of(LEFTOVER);
    facts->stale = share_of(STALE);
    facts->cache = share_of(CACHE);
    facts->loaded = share_of(LOADED);
    /* A data set is no checkpoint, but while the file is being read the cure is the same. */
    if (asker->marks & MW_FROM_A_FILE)
        facts->loaded = (struct mw_share){facts->loaded.bytes + facts->request, asker->site};
    else if (share_of(LOADED_WEIGHTS).bytes < facts->loaded.bytes / 2)
        facts->loaded = (struct mw_share){0};
    list_lines(book, facts);
    find_growth(book, asker, failure);
    mw_forecast_failure(&book->steps, facts->request, share_of(YOUNG).bytes, facts);
}

static uint64_t weight_of(const struct mw_tensor_holder *holder)
{
    return mw_max(holder->now, holder->at_peak);
}

uint32_t mw_census_holders(const struct mw_book *book, uint32_t device,
                           struct mw_tensor_holder *holders, uint32_t capacity)
{
    uint32_t count = 0;

    for (const struct mw_origin *origin = NULL; (origin = mw_table_next(&book->origins, origin));) {
        for (uint32_t i = 0; i < MW_CLASSES; i++) {
            struct mw_tensor_holder holder = {
                device, origin->site,        origin->module,
                i,      origin->sums.now[i], mw_sums_at_peak(book, &origin->sums)[i]};
            uint32_t at = count;
            while (at && weight_of(&holders[at - 1]) < weight_of(&holder))
                at--;
            if (!weight_of(&holder) || at == capacity)
                continue;
            count += count < capacity;
            memmove(&holders[at + 1], &holders[at], (count - 1 - at) * sizeof *holders);
            holders[at] = holder;
        }
    }
    return count;
}
