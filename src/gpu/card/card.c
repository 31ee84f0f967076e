#include "gpu/card/card.h"

#include "base/options.h"
#include "base/system.h"
#include "gpu/card/limit.h"
#include "gpu/card/reserve.h"
#include "gpu/watch/failure.h"
#include "gpu/watch/timer.h"
#include "journal/own.h"
#include "journal/recorder.h"
#include "journal/sites.h"

/* A leaking loop takes most of its blocks from the cache, and it is their lines that matter. So
 * each new peak that needs the driver pays for a few stacks on hits. */
enum { STACKS_FOR_A_PEAK = 32, MOST_STACKS_OWED = 2048 };

/* Longer than the driver takes for an allocation. */
enum { PAUSE_MICROSECONDS = 5000 };

static struct mw_card cards[MW_MOST_DEVICES];

static void describe_card(int device, struct mw_device *entry)
{
    unsigned char uuid[16];
    struct mw_text text = {0};

    MW_DRIVER(cuDeviceGetName)(entry->name, sizeof entry->name - 1, device);
    /* Only the later form tells one MIG instance from another. */
    if (MW_DRIVER(cuDeviceGetUuid_v2)(uuid, device) != CUDA_SUCCESS &&
        MW_DRIVER(cuDeviceGetUuid)(uuid, device) != CUDA_SUCCESS)
        return;
    mw_text_add(&text, "GPU");
    for (unsigned i = 0; i < sizeof uuid; i++)
        mw_text_add(&text, "%s%x%x", i == 0 || (i >= 4 && i <= 10 && i % 2 == 0) ? "-" : "",
                    uuid[i] >> 4, uuid[i] & 15U);
    mw_copy_text(entry->uuid, sizeof entry->uuid, text.chars);
}

static MW_COLD struct mw_card *open_card(int device)
{
    struct mw_card *card = &cards[device];
    struct mw_record *record = mw_own_record();
    struct mw_device entry = {.ordinal = (uint64_t)device};
    size_t capacity;

    if (!record || MW_REAL(cuDeviceTotalMem_v2)(&capacity, device) != CUDA_SUCCESS)
        return NULL;
    entry.total = capacity;
    describe_card(device, &entry);

    mw_lock(&mw_record_lock);
    bool is_new = !card->is_open;
    if (is_new) {
        card->device = device;
        card->capacity = capacity;
        card->slot = record->device_count++;
        record->devices[card->slot] = entry;
        card->is_open = true;
    }
    mw_unlock(&mw_record_lock);
    if (is_new) {
        mw_recorder_note_news();
        mw_timer_start();
    }
    return card;
}

struct mw_card *mw_card_of(int device)
{
    if (device < 0 || device >= MW_MOST_DEVICES || !mw_gpu_is_tracked())
        return NULL;
    return MW_LIKELY(cards[device].is_open) ? &cards[device] : open_card(device);
}

struct mw_card *mw_next_card(const struct mw_card *card)
{
    for (int i = card ? card->device + 1 : 0; i < MW_MOST_DEVICES && mw_gpu_is_tracked(); i++)
        if (cards[i].is_open)
            return &cards[i];
    return NULL;
}

struct mw_usage mw_card_usage(const struct mw_card *card)
{
    struct mw_usage usage = {.live = card->outside};

    MW_EACH_CONTEXT (context) {
        if (context->device != card->device)
            continue;
        struct mw_arena_stats stats = mw_device_stats(context);
        usage.live += stats.live;
        usage.cached += mw_excess(stats.held, stats.live);
        usage.requests += stats.requests;
        usage.hits += stats.hits;
        usage.launches += context->gate.launches;
        usage.arena_peak = mw_max(usage.arena_peak, stats.peak_live);
    }
    return usage;
}

bool mw_card_survey(struct mw_card *card, size_t *available)
{
    size_t total;

    MW_EACH_CONTEXT (context) {
        if (context->device != card->device || !mw_context_memory(context, available, &total))
            continue;
        struct mw_usage usage = mw_card_usage(card);
        mw_lock(&card->lock);
        card->uncounted =
            mw_excess(total, *available + usage.live + usage.cached + mw_reserve_stock(card));
        if (!card->is_surveyed)
            card->first_uncounted = card->uncounted;
        card->is_surveyed = true;
        mw_unlock(&card->lock);
        return true;
    }
    return false;
}

uint64_t mw_card_usual_overhead(const struct mw_card *card)
{
    return mw_min(card->first_uncounted, mw_min(768 * MW_MIB, card->capacity / 8));
}

void mw_card_note_context(struct mw_context *context)
{
    struct mw_card *card = mw_card_of(context->device);

    context->card = card;
    if (mw_config.stacks == MW_STACKS_ALL)
        context->requests_to_note = 1;
    if (card && !card->is_surveyed)
        mw_card_survey(card, &(size_t){0});
    if (card)
        mw_limit_measure(card, true);
}

void mw_card_watch_requests(const struct mw_card *card, unsigned count)
{
    MW_EACH_CONTEXT (context)
        if (context->device == card->device && context->requests_to_note < MOST_STACKS_OWED)
            context->requests_to_note += count;
}

/* A forward pass climbs layer by layer, just as a leak does step by step. So it is one round until
 * the thread is seen outside the model, and so are the other long calls of a framework. */
static bool begins_round(const struct mw_card *card, uint32_t traits, const struct mw_usage *usage,
                         uint64_t level_before)
{
    if (traits & (MW_IN_OPTIMIZER | MW_IN_LOADING | MW_BORROWED))
        return false;
    if (traits & MW_IN_MODEL)
        return !card->in_model;
    return usage->launches != card->launches || level_before < card->level ||
           mw_microseconds() - card->noted_us >= PAUSE_MICROSECONDS;
}

static void note_history(struct mw_card *card, const struct mw_usage *usage, uint64_t size,
                         uint32_t site)
{
    uint32_t traits = mw_own_record()->sites[site].traits;
    uint64_t now = mw_elapsed_ms(), before = mw_excess(usage->live, size);
    struct mw_site_history *history = &card->sites[site];

    if (!card->round)
        card->first_ms = now;
    card->round += !card->round || begins_round(card, traits, usage, before);
    card->in_model = (traits & (MW_IN_MODEL | MW_BORROWED)) == MW_IN_MODEL;
    mw_trend_add(&card->trend, now, before, card->round);
    if (!history->rounds)
        history->first_ms = now;
    history->rounds += history->last_round != card->round;
    history->last_round = card->round;
    card->launches = usage->launches;
    card->level = usage->live;
    card->noted_us = mw_microseconds();
}

static void publish(struct mw_card *card, const struct mw_usage *usage)
{
    struct mw_record *record = mw_own_record();
    uint64_t now = mw_elapsed_ms(), highest = mw_max(usage->live, usage->arena_peak);
    struct mw_sample sample = {now, usage->live, usage->cached + mw_reserve_stock(card),
                               card->uncounted, 0};

    if (highest > card->peak) {
        sample.peak = card->peak = highest;
        card->peak_ms = now;
    }
    mw_lock(&mw_record_lock);
    struct mw_device *entry = &record->devices[card->slot];
    entry->live = usage->live;
    entry->cached = sample.cached;
    entry->peak = card->peak;
    entry->peak_ms = card->peak_ms;
    entry->requests = usage->requests;
    entry->hits = usage->hits;
    if (mw_config.record)
        mw_timeline_add(&record->timelines[card->slot], sample);
    mw_unlock(&mw_record_lock);
}

void mw_card_publish(struct mw_card *card)
{
    struct mw_usage usage = mw_card_usage(card);

    if (!mw_lock_unless_stuck(&card->lock))
        return;
    publish(card, &usage);
    mw_unlock(&card->lock);
}

uint32_t mw_card_note_allocation(struct mw_card *card, uint64_t size, bool from_driver)
{
    uint32_t site = mw_config.stacks == MW_STACKS_OFF ? 0 : mw_site_here();
    struct mw_usage usage = mw_card_usage(card);

    mw_lock(&card->lock);
    bool is_peak = usage.live > card->peak;
    note_history(card, &usage, size, site);
    if (is_peak || mw_config.record)
        publish(card, &usage);
    mw_unlock(&card->lock);

    if (is_peak && from_driver)
        mw_card_watch_requests(card, STACKS_FOR_A_PEAK);
    mw_failure_note_success(card, size, site);
    return site;
}

void mw_card_note_launch(struct mw_card *card)
{
    if (card->in_model && !mw_thread_is_in_model())
        card->in_model = false;
    /* On the program's own thread, where the context cannot be ending. */
    if (card->wants_survey && !(mw_bypass & MW_BYPASS_CAPTURES) &&
        atomic_exchange(&card->wants_survey, false)) {
        if (mw_config.record)
            mw_card_survey(card, &(size_t){0});
        mw_limit_measure(card, false);
        mw_reserve_balance(card);
    }
}
