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

static struct mw_account accounts[MW_MOST_DEVICES];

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

static MW_COLD struct mw_account *open_account(int device)
{
    struct mw_account *account = &accounts[device];
    struct mw_record *record = mw_own_record();
    struct mw_device entry = {.ordinal = (uint64_t)device};
    size_t capacity;

    if (!record || MW_REAL(cuDeviceTotalMem_v2)(&capacity, device) != CUDA_SUCCESS)
        return NULL;
    entry.total = capacity;
    describe_card(device, &entry);

    mw_lock(&mw_record_lock);
    bool is_new = !account->is_open;
    if (is_new) {
        account->device = device;
        account->capacity = capacity;
        account->slot = record->device_count++;
        record->devices[account->slot] = entry;
        account->is_open = true;
    }
    mw_unlock(&mw_record_lock);
    if (is_new) {
        mw_recorder_note_news();
        mw_timer_start();
    }
    return account;
}

struct mw_account *mw_account_of(int device)
{
    if (device < 0 || device >= MW_MOST_DEVICES || !mw_gpu_is_tracked())
        return NULL;
    return MW_LIKELY(accounts[device].is_open) ? &accounts[device] : open_account(device);
}

struct mw_account *mw_next_account(const struct mw_account *account)
{
    for (int i = account ? account->device + 1 : 0; i < MW_MOST_DEVICES && mw_gpu_is_tracked(); i++)
        if (accounts[i].is_open)
            return &accounts[i];
    return NULL;
}

struct mw_usage mw_account_usage(const struct mw_account *account)
{
    struct mw_usage usage = {.live = account->outside};

    MW_EACH_CONTEXT (context) {
        if (context->device != account->device)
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

bool mw_account_survey(struct mw_account *account, size_t *available)
{
    size_t total;

    MW_EACH_CONTEXT (context) {
        if (context->device != account->device || !mw_context_memory(context, available, &total))
            continue;
        struct mw_usage usage = mw_account_usage(account);
        mw_lock(&account->lock);
        account->uncounted =
            mw_excess(total, *available + usage.live + usage.cached + mw_reserve_stock(account));
        if (!account->is_surveyed)
            account->first_uncounted = account->uncounted;
        account->is_surveyed = true;
        mw_unlock(&account->lock);
        return true;
    }
    return false;
}

uint64_t mw_account_usual_overhead(const struct mw_account *account)
{
    return mw_min(account->first_uncounted, mw_min(768 * MW_MIB, account->capacity / 8));
}

void mw_account_note_context(struct mw_context *context)
{
    struct mw_account *account = mw_account_of(context->device);

    context->account = account;
    if (mw_config.stacks == MW_STACKS_ALL)
        context->requests_to_note = 1;
    if (account && !account->is_surveyed)
        mw_account_survey(account, &(size_t){0});
    if (account)
        mw_limit_measure(account, true);
}

void mw_account_watch_requests(const struct mw_account *account, unsigned count)
{
    MW_EACH_CONTEXT (context)
        if (context->device == account->device && context->requests_to_note < MOST_STACKS_OWED)
            context->requests_to_note += count;
}

/* A forward pass climbs layer by layer, just as a leak does step by step. So it is one round until
 * the thread is seen outside the model, and so are the other long calls of a framework. */
static bool begins_round(const struct mw_account *account, uint32_t traits,
                         const struct mw_usage *usage, uint64_t level_before)
{
    if (traits & (MW_IN_OPTIMIZER | MW_IN_LOADING | MW_BORROWED))
        return false;
    if (traits & MW_IN_MODEL)
        return !account->in_model;
    return usage->launches != account->launches || level_before < account->level ||
           mw_microseconds() - account->noted_us >= PAUSE_MICROSECONDS;
}

static void note_history(struct mw_account *account, const struct mw_usage *usage, uint64_t size,
                         uint32_t site)
{
    uint32_t traits = mw_own_record()->sites[site].traits;
    uint64_t now = mw_elapsed_ms(), before = mw_excess(usage->live, size);
    struct mw_site_history *history = &account->sites[site];

    if (!account->round)
        account->first_ms = now;
    account->round += !account->round || begins_round(account, traits, usage, before);
    account->in_model = (traits & (MW_IN_MODEL | MW_BORROWED)) == MW_IN_MODEL;
    mw_trend_add(&account->trend, now, before, account->round);
    if (!history->rounds)
        history->first_ms = now;
    history->rounds += history->last_round != account->round;
    history->last_round = account->round;
    account->launches = usage->launches;
    account->level = usage->live;
    account->noted_us = mw_microseconds();
}

static void publish(struct mw_account *account, const struct mw_usage *usage)
{
    struct mw_record *record = mw_own_record();
    uint64_t now = mw_elapsed_ms(), highest = mw_max(usage->live, usage->arena_peak);
    struct mw_sample sample = {now, usage->live, usage->cached + mw_reserve_stock(account),
                               account->uncounted, 0};

    if (highest > account->peak) {
        sample.peak = account->peak = highest;
        account->peak_ms = now;
    }
    mw_lock(&mw_record_lock);
    struct mw_device *entry = &record->devices[account->slot];
    entry->live = usage->live;
    entry->cached = sample.cached;
    entry->peak = account->peak;
    entry->peak_ms = account->peak_ms;
    entry->requests = usage->requests;
    entry->hits = usage->hits;
    if (mw_config.record)
        mw_timeline_add(&record->timelines[account->slot], sample);
    mw_unlock(&mw_record_lock);
}

void mw_account_publish(struct mw_account *account)
{
    struct mw_usage usage = mw_account_usage(account);

    if (!mw_lock_unless_stuck(&account->lock))
        return;
    publish(account, &usage);
    mw_unlock(&account->lock);
}

uint32_t mw_account_note_allocation(struct mw_account *account, uint64_t size, bool from_driver)
{
    uint32_t site = mw_config.stacks == MW_STACKS_OFF ? 0 : mw_site_here();
    struct mw_usage usage = mw_account_usage(account);

    mw_lock(&account->lock);
    bool is_peak = usage.live > account->peak;
    note_history(account, &usage, size, site);
    if (is_peak || mw_config.record)
        publish(account, &usage);
    mw_unlock(&account->lock);

    if (is_peak && from_driver)
        mw_account_watch_requests(account, STACKS_FOR_A_PEAK);
    mw_failure_note_success(account, size, site);
    return site;
}

void mw_account_note_launch(struct mw_account *account)
{
    if (account->in_model && !mw_thread_is_in_model())
        account->in_model = false;
    /* On the program's own thread, where the context cannot be ending. */
    if (account->wants_survey && !(mw_bypass & MW_BYPASS_CAPTURES) &&
        atomic_exchange(&account->wants_survey, false)) {
        if (mw_config.record)
            mw_account_survey(account, &(size_t){0});
        mw_limit_measure(account, false);
        mw_reserve_balance(account);
    }
}
