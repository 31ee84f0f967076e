/* How a GPU's memory has moved, and which lines asked for it. */
#pragma once

#include "gpu/card/card.h"
#include "record/record.h"
#include "verdict/trend.h"

enum mw_phase {
    MW_CLOSED,
    MW_PENDING, /* told when the grace ends, or else when a verdict may next be printed */
    MW_SUSPECT, /* the program went on without the memory: told only if it soon ends badly */
    MW_TOLD,
};

/* Failures in a row on one GPU. */
struct mw_episode {
    _Atomic(enum mw_phase) phase;
    atomic_bool has_asked;  /* failure.c's thread reads these without the lock */
    atomic_bool is_certain; /* PyTorch has thrown, and will not retry by itself */
    _Atomic(uint32_t) site;
    _Atomic(uint64_t) began_ms, launches;
    struct mw_failure failure; /* the latest */
    uint64_t stored_ms;        /* names its copy in the record */
};

struct mw_watch {
    unsigned slot;             /* in the record */
    atomic_uint waiters;       /* threads in --oom-wait */
    struct mw_episode episode; /* failure.c's, under its lock */

    /* Reasons for a launch to call mw_watch_note_launch(). */
    atomic_bool in_model, wants_survey;

    struct mw_lock lock; /* guards the rest */

    /* As of the last allocation that was noted. */
    uint64_t round, work, launches, level, noted_ms;

    uint64_t peak, peak_ms;
    uint64_t first_ms; /* of the first allocation */
    struct mw_trend trend;
    struct mw_site_history {
        uint64_t rounds, allocations, last_round, first_ms;
    } sites[MW_MOST_SITES];
};

extern MW_HIDDEN struct mw_watch mw_watches[MW_MOST_DEVICES];

static inline struct mw_watch *mw_watch_of(const struct mw_card *card)
{
    return &mw_watches[card->device];
}

/* Calls so far, by which rounds are numbered. */
static inline uint64_t mw_work_of(const struct mw_usage *usage)
{
    return usage->requests + usage->launches;
}

/* Gives the GPU its place in the record, and only then opens its card. False if it was open. */
bool mw_watch_open(struct mw_record *record, const struct mw_device *entry);

/* After an allocation that is already counted. Returns its call site. Hold no lock. */
uint32_t mw_watch_note_allocation(struct mw_card *card, uint64_t size, bool from_driver);

/* Sends the device's next requests past the fast path, so that they are noted. */
void mw_watch_requests(const struct mw_card *card, unsigned count);

void mw_watch_note_launch(struct mw_card *card);

/* Brings the device's figures and timeline in the record up to date. */
void mw_watch_publish(struct mw_card *card);
