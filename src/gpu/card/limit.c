#include "gpu/card/limit.h"

#include "base/options.h"
#include "base/system.h"
#include "gpu/card/outside.h"
#include "gpu/card/reserve.h"
#include "gpu/driver/nvml.h"

enum { LONGEST_QUERY_MS = 3000, QUERY_PERIOD_MS = 10000, LONGEST_CONTENTION_MS = 2000 };

static struct ceiling {
    _Atomic(uint64_t) claimed;
    struct mw_lock lock; /* guards the rest, and is only ever tried */
    bool awaits_answer;
    unsigned own_pid; /* as NVML knows it */
    struct mw_nvml_query *query;
    uint64_t asked_ms, counted;
} ceilings[MW_MOST_DEVICES];

static MW_THREAD_LOCAL struct ceiling *claimed_under;
static MW_THREAD_LOCAL uint64_t claimed_bytes;

static uint64_t limit_for(uint64_t capacity)
{
    return mw_config.limit.amount ? mw_min(mw_size_bytes(mw_config.limit, capacity), capacity)
                                  : capacity;
}

uint64_t mw_limit_of(const struct mw_card *card)
{
    return limit_for(card->capacity);
}

static uint64_t counted_by(const struct mw_card *card)
{
    struct mw_usage usage = mw_card_usage(card);

    return usage.live + usage.cached + mw_outside_pools_idle(card);
}

uint64_t mw_limit_room(struct mw_card *card)
{
    if (!mw_config.limit.amount)
        return UINT64_MAX;
    return mw_excess(mw_limit_of(card), counted_by(card) + card->overhead) & -MW_DEVICE_PAGE;
}

void mw_limit_end_claim(void)
{
    if (MW_LIKELY(!claimed_under))
        return;
    claimed_under->claimed -= claimed_bytes;
    claimed_under = NULL;
}

bool mw_limit_claim(struct mw_card *card, uint64_t bytes)
{
    if (MW_LIKELY(!mw_config.limit.amount) || !card || !bytes)
        return true;
    struct ceiling *ceiling = &ceilings[card->device];
    uint64_t deadline = mw_milliseconds() + LONGEST_CONTENTION_MS;

    mw_limit_end_claim();
    if (bytes > card->capacity)
        return false;
    bytes = mw_round_up(bytes, MW_DEVICE_PAGE);
    for (unsigned round = 0;; mw_back_off(&round)) {
        /* A claim ends only after its memory is counted, so neither reading can miss it. */
        uint64_t others = atomic_fetch_add(&ceiling->claimed, bytes), room = mw_limit_room(card);
        if (others + bytes <= room) {
            claimed_under = ceiling;
            claimed_bytes = bytes;
            return true;
        }
        ceiling->claimed -= bytes;
        /* Another thread's claim may be counted twice just now, or come to nothing. */
        if (bytes > room || mw_milliseconds() > deadline)
            return false;
    }
}

static void use_answer(struct mw_card *card, struct ceiling *ceiling, uint64_t counted)
{
    const struct mw_nvml_process *self = ceiling->own_pid
                                             ? mw_nvml_listed(ceiling->query, ceiling->own_pid)
                                             : mw_nvml_self(ceiling->query, counted);

    ceiling->awaits_answer = false;
    /* If the process took or gave memory meanwhile, the answer may be from before or after. */
    if (!self || counted != ceiling->counted || self->bytes < counted)
        return;
    ceiling->own_pid = self->pid;
    card->overhead = self->bytes - counted;
}

void mw_limit_measure(struct mw_card *card, bool has_new_context)
{
    struct ceiling *ceiling = &ceilings[card->device];

    if (!mw_config.limit.amount || card->managed || !mw_try_lock(&ceiling->lock))
        return;
    uint64_t now = mw_milliseconds(), counted = counted_by(card) + mw_reserve_stock(card);
    if (!ceiling->query)
        ceiling->query = mw_map(sizeof *ceiling->query);
    if (ceiling->query && (has_new_context || now >= ceiling->asked_ms + QUERY_PERIOD_MS)) {
        mw_nvml_ask(ceiling->query, card);
        ceiling->awaits_answer = true;
        ceiling->asked_ms = now;
        ceiling->counted = counted;
    }
    if (ceiling->awaits_answer &&
        mw_nvml_await(ceiling->query, has_new_context ? LONGEST_QUERY_MS : 0))
        use_answer(card, ceiling, counted);

    /* Without NVML, only a card that was otherwise empty shows what the context took. */
    if (!ceiling->own_pid && mw_card_usual_overhead(card) == card->first_uncounted)
        card->overhead = card->first_uncounted;
    mw_unlock(&ceiling->lock);
}

CUresult mw_total_memory(size_t *total, int device)
{
    CUresult status = MW_REAL(cuDeviceTotalMem_v2)(total, device);

    if (status == CUDA_SUCCESS)
        *total = limit_for(*total);
    return status;
}
