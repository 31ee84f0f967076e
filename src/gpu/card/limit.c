#include "gpu/card/limit.h"

#include "base/options.h"
#include "base/system.h"
#include "gpu/card/pools.h"
#include "gpu/driver/nvml.h"

enum { LONGEST_QUERY_MS = 3000, QUERY_PERIOD_MS = 10000, LONGEST_CONTENTION_MS = 2000 };

uint64_t mw_limit_for(uint64_t capacity)
{
    return mw_config.limit.amount ? mw_min(mw_size_bytes(mw_config.limit, capacity), capacity)
                                  : capacity;
}

uint64_t mw_limit_of(const struct mw_card *card)
{
    return mw_limit_for(card->capacity);
}

static uint64_t counted_by(const struct mw_card *card)
{
    struct mw_usage usage = mw_card_usage(card);

    return usage.live + usage.cached + mw_pools_idle(card);
}

uint64_t mw_limit_room(struct mw_card *card)
{
    if (!mw_config.limit.amount)
        return UINT64_MAX;
    return mw_excess(mw_limit_of(card), counted_by(card) + card->ceiling.overhead) &
           -MW_DEVICE_PAGE;
}

void mw_limit_end_claim(struct mw_request *request)
{
    if (MW_LIKELY(!request || !request->claimed))
        return;
    MW_CHECK(request->card->ceiling.claimed >= request->claimed);
    request->card->ceiling.claimed -= request->claimed;
    request->claimed = 0;
}

bool mw_limit_claim(struct mw_request *request, uint64_t bytes)
{
    struct mw_card *card = request->card;

    if (MW_LIKELY(!mw_config.limit.amount) || !card || !bytes)
        return true;
    struct mw_ceiling *ceiling = &card->ceiling;
    uint64_t deadline = mw_milliseconds() + LONGEST_QUERY_MS + LONGEST_CONTENTION_MS;

    mw_limit_end_claim(request);
    /* The room is not known until another thread has measured its new context. */
    for (unsigned round = 0; ceiling->new_contexts && mw_milliseconds() < deadline;)
        mw_back_off(&round);
    deadline = mw_milliseconds() + LONGEST_CONTENTION_MS;
    if (bytes > card->capacity)
        return false;
    bytes = mw_round_up(bytes, MW_DEVICE_PAGE);
    for (unsigned round = 0;; mw_back_off(&round)) {
        /* A claim ends only after its memory is counted, so neither reading can miss it. */
        uint64_t others = atomic_fetch_add(&ceiling->claimed, bytes), room = mw_limit_room(card);
        if (others + bytes <= room) {
            request->claimed = bytes;
            return true;
        }
        ceiling->claimed -= bytes;
        /* Another thread's claim may be counted twice just now, or come to nothing. */
        if (bytes > room || mw_milliseconds() > deadline)
            return false;
    }
}

static void use_answer(struct mw_ceiling *ceiling, uint64_t counted)
{
    unsigned pid = ceiling->query->own_pid;
    const struct mw_nvml_process *self = pid ? mw_nvml_listed(ceiling->query, pid) : NULL;

    /* Where no probe can be made, a card that has one process has this one. */
    if (!self && ceiling->query->count == 1)
        self = ceiling->query->processes;
    ceiling->awaits_answer = false;
    /* If the process took or gave memory meanwhile, the answer may be from before or after. */
    if (!self || counted != ceiling->counted || self->bytes < counted)
        return;
    ceiling->own_pid = self->pid;
    ceiling->overhead = self->bytes - counted;
}

/* Unlike a plain block, such memory needs no context, and its release waits for nothing. */
static bool probe(const struct mw_nvml_query *query, uint64_t bytes, uint64_t *handle)
{
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location = {CU_MEM_LOCATION_TYPE_DEVICE, query->device}};
    int mode = CU_STREAM_CAPTURE_MODE_RELAXED;

    /* The thread is the query's own, so its mode need not be put back. */
    MW_DRIVER(cuThreadExchangeStreamCaptureMode)(&mode);
    return (bytes ? MW_DRIVER(cuMemCreate)(handle, bytes, &properties, 0)
                  : MW_DRIVER(cuMemRelease)(*handle)) == CUDA_SUCCESS;
}

static void measure(struct mw_card *card, bool has_new_context)
{
    struct mw_ceiling *ceiling = &card->ceiling;

    if (!mw_config.limit.amount || card->outside.managed || !mw_try_lock(&ceiling->lock))
        return;
    uint64_t now = mw_milliseconds(), counted = counted_by(card) + mw_card_stock(card);
    if (!ceiling->query && (ceiling->query = mw_map(sizeof *ceiling->query))) {
        ceiling->query->probe = probe;
        ceiling->query->device = card->device;
    }
    if (ceiling->query && (has_new_context || now >= ceiling->asked_ms + QUERY_PERIOD_MS)) {
        mw_nvml_ask(ceiling->query, card->uuid);
        ceiling->awaits_answer = true;
        ceiling->asked_ms = now;
        ceiling->counted = counted;
    }
    if (ceiling->query && ceiling->awaits_answer &&
        mw_nvml_await(ceiling->query, has_new_context ? LONGEST_QUERY_MS : 0))
        use_answer(ceiling, counted);

    /* Without NVML, only a card that was otherwise empty shows what the context took. */
    if (!ceiling->own_pid && mw_card_usual_overhead(card) == card->first_uncounted)
        ceiling->overhead = card->first_uncounted;
    mw_unlock(&ceiling->lock);
}

void mw_limit_measure(struct mw_card *card)
{
    measure(card, false);
}

void mw_limit_expect_context(struct mw_card *card)
{
    card->ceiling.new_contexts++;
}

void mw_limit_measure_context(struct mw_card *card)
{
    if (!card->is_surveyed)
        mw_card_survey(card, &(size_t){0});
    measure(card, true);
    card->ceiling.new_contexts--;
}
