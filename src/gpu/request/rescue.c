#include "gpu/request/rescue.h"

#include "base/message.h"
#include "base/options.h"
#include "base/signals.h"
#include "base/system.h"
#include "gpu/card/limit.h"
#include "gpu/request/enter.h"
#include "gpu/request/reclaim.h"
#include "gpu/watch/history.h"
#include "journal/own.h"
#include "journal/sites.h"
#include "stack/native.h"
#include "verdict/verdict.h"

enum { POLL_MICROSECONDS = 50000, FIRST_LINE_MS = 10000, LONGEST_SILENCE_MS = 300000 };

/* Failures with enough memory free, after which it is plain that something else is lacking. */
enum { MOST_PUZZLES = 20 };

MW_THREAD_LOCAL bool mw_thread_was_refused;

/* These take the error as their cue to empty their own cache, which beats waiting or spilling. */
static bool deserves_a_first_refusal(void)
{
    uint32_t site = mw_thread_was_refused ? 0 : mw_site_here();
    uint32_t framework = mw_own_record()->sites[site].framework;

    if (!site && !mw_thread_was_refused)
        framework = mw_loaded_framework();
    return framework == MW_PYTORCH || framework == MW_CUPY;
}

/* `*others` stays 0 if there is no context to ask. */
static bool could_ever_fit(struct mw_rescue *rescue, struct mw_card *card, uint64_t *others)
{
    size_t available;

    if (rescue->size > mw_min(card->capacity, mw_limit_room(card)))
        return false;
    if (!mw_card_survey(card, &available))
        return true;
    *others = mw_excess(card->uncounted, card->ceiling.overhead ? card->ceiling.overhead
                                                                : mw_card_usual_overhead(card));
    uint64_t needed = mw_round_up(mw_max(rescue->size, 1), MW_DEVICE_PAGE);
    if (rescue->size && needed <= available)
        return ++rescue->puzzles < MOST_PUZZLES;
    return *others && needed <= available + *others;
}

static void say_progress(struct mw_rescue *rescue, uint64_t waited_ms, uint64_t others)
{
    struct mw_text text = {0};

    mw_text_add(&text, "waiting for %s on GPU %d", rescue->size ? MW_SIZE(rescue->size) : "memory",
                rescue->device);
    if (others)
        mw_text_add(&text, ", of which other processes hold %s", MW_SIZE(others));
    mw_text_add(&text, "; ");
    mw_add_duration(&text, mw_config.oom_wait_ms - waited_ms);
    mw_text_add(&text, " left");
    mw_say_always(&text);
    rescue->next_line_ms = waited_ms + mw_min(mw_max(waited_ms, FIRST_LINE_MS), LONGEST_SILENCE_MS);
}

static void begin_waiting(struct mw_rescue *rescue, struct mw_card *card)
{
    rescue->is_waiting = true;
    rescue->began_ms = mw_milliseconds();
    rescue->interruptions = mw_signals_watch_interruptions();
    mw_watch_of(card)->waiters++;
}

static void end_waiting(struct mw_rescue *rescue, struct mw_card *card, bool succeeded)
{
    struct mw_text text = {0};

    rescue->is_waiting = false;
    mw_watch_of(card)->waiters--;
    mw_signals_unwatch_interruptions();
    mw_text_add(&text, succeeded ? "got the memory after " : "stopped waiting after ");
    mw_add_duration(&text, mw_milliseconds() - rescue->began_ms);
    mw_say_always(&text);
}

static bool begin(struct mw_rescue *rescue)
{
    rescue->has_begun = true;
    const struct mw_card *card = mw_enter_card(rescue->device);
    if (!card)
        return false;
    rescue->device = card->device;
    /* They retry a block, but never a context, a stream or a module. */
    rescue->is_helped = !rescue->size || !deserves_a_first_refusal();
    mw_thread_was_refused = true;
    return rescue->is_helped;
}

bool mw_rescue_wait(struct mw_rescue *rescue, CUresult status)
{
    MW_KEEP_ERRNO;

    if (status == CUDA_ERROR_OUT_OF_MEMORY && !rescue->has_reclaimed) {
        rescue->has_reclaimed = true;
        if (mw_reclaim(rescue->device, rescue->size))
            return true;
    }
    if (!(mw_config.oom_wait_ms || mw_config.spill.amount) || !(rescue->has_begun || begin(rescue)))
        return false;
    struct mw_card *card = mw_card_find(rescue->device);
    uint64_t waited_ms = rescue->is_waiting ? mw_milliseconds() - rescue->began_ms : 0, others = 0;
    bool is_interrupted = rescue->is_waiting && mw_signals_interruptions() != rescue->interruptions;

    if (card && status == CUDA_ERROR_OUT_OF_MEMORY && !is_interrupted &&
        waited_ms < mw_config.oom_wait_ms && could_ever_fit(rescue, card, &others)) {
        if (!rescue->is_waiting)
            begin_waiting(rescue, card);
        if (waited_ms >= rescue->next_line_ms)
            say_progress(rescue, waited_ms, others);
        mw_sleep_microseconds(POLL_MICROSECONDS);
        return true;
    }
    if (card && rescue->is_waiting)
        end_waiting(rescue, card, status == CUDA_SUCCESS);
    /* If that was its second try and has failed, its next request is a new one. */
    mw_thread_was_refused &= status == CUDA_SUCCESS;
    return false;
}
