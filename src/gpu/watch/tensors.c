#include "gpu/watch/tensors.h"

#include <string.h>

#include "base/options.h"
#include "gpu/card/limit.h"
#include "gpu/watch/history.h"
#include "journal/own.h"
#include "journal/sites.h"
#include "tensors/census.h"
#include "tensors/forecast.h"
#include "tensors/libtorch.h"
#include "tensors/origin.h"

/* A native stack is slow, so only the first few likely tensors get one. cuBLAS takes a workspace at
 * each thread's first product. */
enum { LOOKS_FOR_WORKSPACE = 64, LOOKS_FOR_AUTOCAST = 32 };

enum { SAMPLE_MS = 10 };

/* Guards all the books. PyTorch's own lock comes before it, and only the record's after it. */
static struct mw_lock lock = {.rank = MW_RANK_WATCH};

static struct shelf {
    struct mw_book book;
    uint64_t sampled_ms;
    uint64_t forecast_peak, forecast_room, batch_permille;
    _Atomic(uint64_t) allocated, reserved; /* as PyTorch last said; these need no lock */
} shelves[MW_MOST_DEVICES];

static atomic_bool has_reported, has_python, autocasts;
static bool is_past_its_end; /* Python has ended, and is freeing all */

static void sample(struct mw_record *record, const struct mw_card *card, uint64_t ms)
{
    struct shelf *shelf = &shelves[card->device];
    struct mw_book *book = &shelf->book;
    struct mw_tensor_sample sample = {.ms = ms};

    memcpy(sample.held, book->high_level ? book->high : book->sums.now, sizeof sample.held);
    book->high_level = 0;
    shelf->sampled_ms = ms;
    mw_tensor_timeline_add(&record->tensor_timelines[mw_watch_of(card)->slot], sample);
}

/* What tensors could hold of the card. Others may have come or gone since its last survey. */
static uint64_t room_on(const struct mw_card *card)
{
    uint64_t beside = mw_excess(mw_card_usage(card).live, shelves[card->device].reserved);
    uint64_t room = mw_excess(card->capacity, card->uncounted);

    if (mw_config.limit.amount)
        room = mw_min(room, mw_excess(mw_limit_of(card), card->ceiling.overhead));
    return mw_excess(room, beside);
}

/* A replay is long, so it is repeated only when it would differ. */
static uint64_t headroom(struct shelf *shelf, uint64_t room)
{
    const struct mw_steps *steps = &shelf->book.steps;

    if (!shelf->batch_permille || steps->model.peak != shelf->forecast_peak ||
        room != shelf->forecast_room || steps->number < 8) {
        shelf->batch_permille = mw_forecast_headroom(steps, room);
        shelf->forecast_peak = steps->model.peak;
        shelf->forecast_room = room;
    }
    return shelf->batch_permille;
}

static void publish_totals(struct mw_record *record, const struct mw_card *card, uint64_t room)
{
    struct shelf *shelf = &shelves[card->device];
    const struct mw_book *book = &shelf->book;
    struct mw_tensor_totals totals = {.peak = book->peak, .peak_ms = book->peak_ms};

    memcpy(totals.now, book->sums.now, sizeof totals.now);
    memcpy(totals.at_peak, mw_sums_at_peak(book, &book->sums), sizeof totals.at_peak);
    if (card->is_surveyed)
        totals.batch_permille = headroom(shelf, room);
    if (!mw_lock_unless_stuck(&mw_record_lock))
        return;
    record->devices[mw_watch_of(card)->slot].tensors = totals;
    if (mw_config.record)
        sample(record, card, mw_elapsed_ms());
    mw_unlock(&mw_record_lock);
}

static void publish_holders(struct mw_record *record)
{
    static struct mw_tensor_holder holders[MW_MOST_TENSOR_HOLDERS];
    uint32_t count = 0, share = MW_MOST_TENSOR_HOLDERS / (uint32_t)mw_max(record->device_count, 1);

    MW_EACH_CARD (card)
        count +=
            mw_census_holders(&shelves[card->device].book, (uint32_t)card->device, holders + count,
                              (uint32_t)mw_min(share, MW_MOST_TENSOR_HOLDERS - count));
    if (!mw_lock_unless_stuck(&mw_record_lock))
        return;
    memcpy(record->tensor_holders, holders,
           (record->tensor_holder_count = count) * sizeof *holders);
    mw_unlock(&mw_record_lock);
}

static void publish(bool holders, bool is_the_end)
{
    struct mw_record *record = mw_next_card(NULL) ? mw_own_record() : NULL;
    uint64_t rooms[MW_MOST_DEVICES] = {0};

    if (!record)
        return;
    uint64_t sight = mw_tensors_sight();
    if (!mw_lock_unless_stuck(&mw_record_lock))
        return;
    record->process.sight = sight;
    mw_unlock(&mw_record_lock);
    if (sight != MW_TENSORS_SEEN)
        return;
    MW_EACH_CARD (card)
        rooms[card->device] = room_on(card);
    if (!mw_lock_unless_stuck(&lock))
        return;
    MW_EACH_CARD (card)
        if (!is_past_its_end && shelves[card->device].book.peak)
            publish_totals(record, card, rooms[card->device]);
    if (holders && !is_past_its_end)
        publish_holders(record);
    is_past_its_end |= is_the_end;
    mw_unlock(&lock);
}

void mw_tensors_publish(bool holders)
{
    publish(holders, false);
}

static MW_COLD void begin(void)
{
    mw_python_look();
    mw_libtorch_look();
    has_python = mw_python_runs();
    has_reported = true;
}

static bool is_a_weights_copy(const struct mw_book *book, uint64_t size)
{
    static atomic_uint looks;

    if (!autocasts && looks >= LOOKS_FOR_AUTOCAST)
        return false;
    mw_lock(&lock);
    bool is_half = mw_book_has_weight_of(book, 2 * size);
    mw_unlock(&lock);
    if (is_half && !autocasts && looks++ < LOOKS_FOR_AUTOCAST && mw_libtorch_autocasts())
        autocasts = true;
    return is_half && autocasts;
}

static void add(struct mw_card *card, uint64_t address, uint64_t size)
{
    static MW_THREAD_LOCAL unsigned looks;
    struct shelf *shelf = &shelves[card->device];
    struct mw_birth birth;

    mw_origin_here(&birth);
    if (size >= MW_MIB && birth.work != MW_BUILDING && looks < LOOKS_FOR_WORKSPACE) {
        looks++;
        birth.marks |= mw_libtorch_makes_workspace() ? MW_FOR_A_LIBRARY : 0;
    }
    if (birth.work == MW_FORWARD && size >= 64 * MW_KIB && is_a_weights_copy(&shelf->book, size))
        birth.marks |= MW_FOR_AUTOCAST;

    mw_lock(&lock);
    uint32_t spell = shelf->book.spell + shelf->book.steps.number;
    mw_book_add(&shelf->book, address, size, birth, mw_elapsed_ms);
    is_past_its_end = is_past_its_end && !mw_python_runs();
    /* The timer alone would miss the steps of a short job. */
    if (mw_config.record && spell != shelf->book.spell + shelf->book.steps.number &&
        mw_elapsed_ms() >= shelf->sampled_ms + SAMPLE_MS) {
        mw_lock(&mw_record_lock);
        sample(mw_own_record(), card, mw_elapsed_ms());
        mw_unlock(&mw_record_lock);
    }
    mw_unlock(&lock);
}

static void drop(struct mw_card *card, uint64_t address)
{
    struct mw_book *book = &shelves[card->device].book;
    enum mw_work work = __atomic_load_n(&book->work, __ATOMIC_RELAXED);

    if (work == MW_BACKWARD ? !mw_libtorch_in_backward()
                            : work != MW_STEPPING || !mw_origin_is_optimizer())
        work = MW_ELSEWHERE;
    /* The record keeps what the program held when it ended. */
    if (MW_UNLIKELY(has_python && !mw_python_runs()) && !is_past_its_end)
        publish(true, true);
    mw_lock(&lock);
    mw_book_drop(book, address, work);
    mw_unlock(&lock);
}

void mw_tensors_note(struct mw_card *card, uint64_t address, int64_t size, uint64_t allocated,
                     uint64_t reserved)
{
    struct shelf *shelf = &shelves[card->device];

    atomic_store_explicit(&shelf->allocated, allocated, memory_order_relaxed);
    atomic_store_explicit(&shelf->reserved, reserved, memory_order_relaxed);
    if (mw_config.tensors == MW_OFF)
        return;
    if (MW_UNLIKELY(!has_reported))
        begin();
    if (size > 0)
        add(card, address, (uint64_t)size);
    else if (size < 0)
        drop(card, address);
}

uint64_t mw_tensors_idle(const struct mw_card *card)
{
    const struct shelf *shelf = &shelves[card->device];

    /* empty_cache() sends no event. */
    return mw_excess(mw_min(shelf->reserved, mw_card_usage(card).live), shelf->allocated);
}

enum mw_sight mw_tensors_sight(void)
{
    if (has_reported)
        return MW_TENSORS_SEEN;
    if (!mw_sites_have_met_torch())
        return MW_NO_TORCH;
    return mw_config.tensors == MW_OFF ? MW_TENSORS_OFF : MW_TORCH_IS_SILENT;
}

void mw_tensors_describe_failure(struct mw_card *card, uint64_t held_by_torch,
                                 struct mw_failure *failure)
{
    struct shelf *shelf = &shelves[card->device];
    struct mw_tensor_facts *facts = &failure->tensors;
    uint64_t spare = mw_min(failure->available, mw_limit_room(card)), reserved = shelf->reserved;
    bool throws = facts->request;
    struct mw_birth asker;

    failure->sight = mw_tensors_sight();
    if (failure->sight != MW_TENSORS_SEEN) {
        *facts = (struct mw_tensor_facts){0};
        return;
    }
    reserved = throws ? reserved : mw_min(reserved ? reserved : UINT64_MAX, held_by_torch);
    facts->request = throws ? facts->request : failure->request;
    mw_origin_here(&asker);
    facts->circumstances = mw_origin_is_in_eval() ? MW_MODEL_IN_EVAL : 0;

    mw_lock(&lock);
    facts->idle = mw_excess(reserved, shelf->book.level);
    facts->room = shelf->book.level + facts->idle + (failure->refuser == MW_BY_TORCH ? 0 : spare);
    struct mw_failure before = *failure;
    mw_census_failure(&shelf->book, &asker, failure);
    if (throws)
        mw_book_note_failure(&shelf->book, asker.work);
    mw_unlock(&lock);

    /* What grows may be another library's, of which the tensors know nothing. */
    if (!failure->growth && before.growth && before.growth_site &&
        mw_own_record()->sites[before.growth_site].framework != MW_PYTORCH) {
        before.tensors = *facts;
        *failure = before;
    }
}
