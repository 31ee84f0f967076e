#include "gpu/watch/failure.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/message.h"
#include "base/options.h"
#include "base/signals.h"
#include "base/system.h"
#include "gpu/watch/neighbours.h"
#include "gpu/watch/snapshot.h"
#include "journal/own.h"
#include "journal/recorder.h"
#include "journal/sites.h"
#include "journal/symbols.h"
#include "verdict/verdict.h"

enum {
    POLL_MICROSECONDS = 10000,
    POLLS_A_CENSUS = 10,
    ASK_NVML_AFTER_MS = 50, /* a framework's retry is over by then */
    GRACE_MS = 1500,
    SUSPECT_MS = 60000,
    LONGEST_NVML_WAIT_MS = 700,
    LONGEST_CONCLUSION_MS = 1500,
    LAUNCHES_OF_A_LIVELY_JOB = 16,
    REQUESTS_TO_WATCH = 256,
    FREE_VERDICTS = 5, /* after these, one a minute */
    QUIET_MS = 60000,
};

/* Guards the episodes and `has_thread`. Only the record's lock is taken under it. */
static struct mw_lock lock = {.rank = MW_RANK_WATCH};
static atomic_bool has_thread;
static pid_t thread_owner;
static struct mw_nvml_query query; /* the thread's */
static unsigned told;
static uint64_t told_ms, told_site;

MW_THREAD_LOCAL struct mw_refusal mw_thread_refusal;

/* Set by a thread that is ending the process, and cleared by ours when all is told. */
static _Atomic(enum mw_process_state) ending;
static atomic_int ending_status;

/* When the record is full, the first verdict stays, and failures that were overcome go first. */
static struct mw_failure *make_room(struct mw_record *record)
{
    struct mw_failure *failures = record->failures;
    uint32_t victim = 0;

    if (record->failure_count < MW_MOST_FAILURES)
        return &failures[record->failure_count++];
    while (victim < MW_MOST_FAILURES && failures[victim].outcome != MW_RECOVERED)
        victim++;
    victim = victim < MW_MOST_FAILURES ? victim : 1;
    memmove(&failures[victim], &failures[victim + 1],
            (MW_MOST_FAILURES - 1 - victim) * sizeof *failures);
    return &failures[MW_MOST_FAILURES - 1];
}

static void store(struct mw_episode *episode, enum mw_outcome outcome, bool is_new)
{
    struct mw_record *record = mw_own_record();
    struct mw_failure *copy = NULL;

    episode->failure.outcome = outcome;
    if (!mw_lock_unless_stuck(&mw_record_lock))
        return;
    for (uint32_t i = 0; i < record->failure_count && !is_new; i++)
        if (record->failures[i].device == episode->failure.device &&
            record->failures[i].ms == episode->stored_ms)
            copy = &record->failures[i];
    *(copy ? copy : make_room(record)) = episode->failure;
    episode->stored_ms = episode->failure.ms;
    mw_unlock(&mw_record_lock);
}

static bool is_untold(const struct mw_episode *episode)
{
    return episode->phase == MW_PENDING || episode->phase == MW_SUSPECT;
}

/* A search for the batch size fails at one line again and again, and may pause in between. */
static bool may_tell(const struct mw_episode *episode)
{
    bool is_search = told && episode->is_certain && episode->site == told_site;

    return (told < FREE_VERDICTS && !is_search) || ending || mw_elapsed_ms() >= told_ms + QUIET_MS;
}

static void tell(struct mw_episode *episode)
{
    const struct mw_record *record = mw_own_record();
    struct mw_text text = {0};

    mw_sites_resolve();
    if (!mw_lock_unless_stuck(&lock))
        return;
    struct mw_failure failure = episode->failure;
    mw_unlock(&lock);
    mw_neighbours_apply(&query, &failure);
    mw_diagnose(record, &failure);

    mw_lock(&lock);
    bool stands = is_untold(episode);
    if (stands) {
        episode->failure = failure;
        episode->phase = MW_TOLD;
        store(episode, MW_FINAL, false);
    }
    mw_unlock(&lock);
    if (stands && may_tell(episode)) {
        told++;
        told_site = failure.site;
        told_ms = mw_elapsed_ms();
        mw_add_verdict(&text, record, &failure);
        mw_say_always(&text);
    }
    mw_recorder_note_news();
}

static void go_on(struct mw_episode *episode, enum mw_phase from, enum mw_phase to)
{
    if (!mw_lock_unless_stuck(&lock))
        return;
    if (episode->phase == from) {
        episode->phase = to;
        store(episode, MW_RECOVERED, false);
    }
    mw_unlock(&lock);
}

/* A framework that is emptying its cache waits for the GPU, and has yet to retry. */
static bool is_freeing(const struct mw_card *card)
{
    MW_EACH_CONTEXT (context)
        if (context->device == card->device && mw_device_is_settling(context))
            return true;
    return false;
}

static uint64_t launches_since(const struct mw_card *card)
{
    return mw_excess(mw_card_usage(card).launches, mw_watch_of(card)->episode.launches);
}

static void advance(struct mw_card *card)
{
    struct mw_episode *episode = &mw_watch_of(card)->episode;
    enum mw_phase phase = episode->phase; /* first, or a new episode could get an old age */
    uint64_t age = mw_excess(mw_elapsed_ms(), episode->began_ms);

    if (phase == MW_SUSPECT && age >= SUSPECT_MS)
        go_on(episode, MW_SUSPECT, MW_CLOSED);
    if (phase != MW_PENDING || mw_watch_of(card)->waiters)
        return;
    if (launches_since(card) >= LAUNCHES_OF_A_LIVELY_JOB) {
        go_on(episode, MW_PENDING, MW_SUSPECT);
        mw_recorder_note_news();
    } else if (age >= GRACE_MS && !is_freeing(card) && may_tell(episode)) {
        tell(episode);
    } else if ((age >= ASK_NVML_AFTER_MS || episode->is_certain) && !episode->has_asked &&
               !query.asking) {
        episode->has_asked = true;
        mw_nvml_ask(&query, card->uuid);
    }
}

static void conclude(struct mw_card *card)
{
    struct mw_episode *episode = &mw_watch_of(card)->episode;
    bool is_stopped = ending == MW_SIGNALLED && !mw_signal_is_crash(ending_status);
    bool ends_badly = ending_status != 0 && !is_stopped;

    if (episode->phase == MW_PENDING && launches_since(card))
        go_on(episode, MW_PENDING, MW_SUSPECT);
    if (episode->phase != MW_PENDING && !(episode->phase == MW_SUSPECT && ends_badly))
        return;
    if (!episode->has_asked)
        mw_nvml_ask(&query, card->uuid);
    mw_nvml_await(&query, LONGEST_NVML_WAIT_MS);
    tell(episode);
}

static bool has_work(void)
{
    bool untold = false;

    if (!mw_lock_unless_stuck(&lock))
        return true;
    MW_EACH_CARD (card)
        untold |= is_untold(&mw_watch_of(card)->episode);
    if (!untold) {
        mw_signals_unwatch();
        has_thread = false;
    }
    mw_unlock(&lock);
    return untold;
}

/* The process will exit with 0 as soon as this thread is gone. */
static void conclude_as_last_thread(void)
{
    ending_status = 0;
    ending = MW_EXITED;
    MW_EACH_CARD (card)
        conclude(card);
    ending = MW_RUNNING;
    mw_signals_unwatch();
    has_thread = false;
}

static void *run(void *unused)
{
    unsigned polls = 0;

    do {
        mw_sleep_microseconds(POLL_MICROSECONDS);
        if (++polls % POLLS_A_CENSUS == 0 && mw_program_has_ended()) {
            conclude_as_last_thread();
            break;
        }
        enum mw_process_state state = ending;
        MW_EACH_CARD (card)
            (state == MW_RUNNING ? advance : conclude)(card);
        if (state == MW_SIGNALLED)
            mw_recorder_finish(state, ending_status);
        if (state != MW_RUNNING)
            ending = MW_RUNNING;
    } while (has_work() && mw_gpu_is_tracked());
    return unused;
}

/* The work is our thread's: this one may be on a small signal stack, or hold any lock. */
void mw_failure_conclude(enum mw_process_state state, int status)
{
    uint64_t deadline = mw_milliseconds() + LONGEST_CONCLUSION_MS;

    if (!has_thread || thread_owner != getpid())
        return;
    ending_status = status;
    ending = state;
    while (ending != MW_RUNNING && has_thread && mw_milliseconds() < deadline)
        mw_sleep_microseconds(1000);
    ending = MW_RUNNING;
}

static void on_fatal_signal(int number)
{
    mw_failure_conclude(MW_SIGNALLED, number);
}

/* Registered late, so it runs before the exit handlers of the driver and of most libraries. */
static void at_exit(int status, void *unused)
{
    (void)unused;
    mw_failure_conclude(MW_EXITED, status & 0xff);
}

/* Returns whether a thread must be started. */
static bool enter(struct mw_episode *episode, const struct mw_failure *failure, uint64_t launches,
                  bool is_certain)
{
    /* A program that keeps asking has had its answer. */
    bool repeats = episode->phase == MW_TOLD && failure->ms < episode->failure.ms + GRACE_MS;
    bool is_new = episode->phase != MW_PENDING;

    if (repeats) {
        episode->failure.ms = failure->ms;
        return false;
    }
    if (is_new) {
        episode->began_ms = failure->ms;
        episode->has_asked = false;
    }
    episode->failure = *failure;
    episode->site = (uint32_t)failure->site;
    episode->is_certain = is_certain;
    episode->launches = launches;
    episode->phase = MW_PENDING;
    store(episode, MW_UNDECIDED, is_new);
    thread_owner = getpid();
    mw_signals_watch(on_fatal_signal);
    return !atomic_exchange(&has_thread, true);
}

static struct mw_failure failure_here(struct mw_refusal refusal)
{
    struct mw_failure failure = {.request = refusal.request, .refuser = refusal.refuser};
    struct rlimit limit;

    failure.site = mw_config.stacks == MW_STACKS_OFF ? 0 : mw_site_here();
    failure.tensors.request = refusal.tensor;
    mw_copy_text(failure.call, sizeof failure.call, refusal.call);
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
        failure.address_limit = limit.rlim_cur;
    return failure;
}

void mw_failure_note_start(void)
{
    MW_KEEP_ERRNO;
    static atomic_bool is_told;
    struct mw_record *record = mw_own_record();
    struct mw_text text = {0};

    if (!record || atomic_exchange(&is_told, true))
        return;
    struct mw_episode episode = {.failure = failure_here((struct mw_refusal){.call = "cuInit"})};
    episode.failure.ms = mw_elapsed_ms();
    mw_diagnose(record, &episode.failure);
    mw_sites_resolve();
    store(&episode, MW_FINAL, true);
    mw_add_verdict(&text, record, &episode.failure);
    mw_say_always(&text);
    mw_recorder_note_news();
}

void mw_failure_note(struct mw_card *card, struct mw_refusal refusal)
{
    MW_KEEP_ERRNO;
    static atomic_bool has_exit_handler;

    if (!card)
        return;
    if (refusal.refuser == MW_BY_THE_CARD && !refusal.tensor)
        mw_thread_refusal = refusal;
    struct mw_failure failure = failure_here(refusal);
    mw_neighbours_prepare(&query);
    mw_snapshot_failure(card, &failure);
    mw_watch_requests(card, REQUESTS_TO_WATCH);
    uint64_t launches = mw_card_usage(card).launches;

    mw_lock(&lock);
    bool needs_thread = enter(&mw_watch_of(card)->episode, &failure, launches, refusal.tensor);
    mw_unlock(&lock);
    if (!atomic_exchange(&has_exit_handler, true))
        (void)on_exit(at_exit, NULL);
    if (needs_thread && !mw_start_thread(run, NULL, "memweir-oom")) {
        /* With no thread to wait for a recovery, it is better told than lost. */
        tell(&mw_watch_of(card)->episode);
        has_thread = false;
    }
    if (mw_config.record) {
        mw_snapshot_record(true);
        mw_recorder_note_news();
    }
}

bool mw_failure_is_open(const struct mw_card *card)
{
    return mw_watch_of(card)->episode.phase != MW_CLOSED;
}

void mw_failure_note_success(struct mw_card *card, uint64_t size, uint32_t site)
{
    struct mw_episode *episode = &mw_watch_of(card)->episode;

    if (MW_LIKELY(episode->phase == MW_CLOSED))
        return;
    mw_lock(&lock);
    enum mw_phase before = episode->phase;
    uint64_t request = episode->failure.request;
    /* A retry, or a probe that has found its size. */
    bool is_met = request && size >= request, is_same_site = site == episode->failure.site;
    if (before == MW_TOLD || is_met || (before == MW_PENDING && site && is_same_site))
        episode->phase = MW_CLOSED;
    else if (before == MW_PENDING && (size >= request / 8 || is_same_site))
        episode->phase = MW_SUSPECT;
    bool has_recovered = before == MW_PENDING && episode->phase != MW_PENDING;
    if (has_recovered)
        store(episode, MW_RECOVERED, false);
    mw_unlock(&lock);
    if (has_recovered)
        mw_recorder_note_news();
}
