/* One GPU as this process uses it, over all its contexts and every kind of allocation. */
#pragma once

#include "gpu/context/context.h"
#include "record/record.h"
#include "verdict/trend.h"

/* Locks nest in this order: the tally's, then an arena's or a card's, then the record's. */
struct mw_card {
    int device;
    unsigned slot; /* in the record */
    uint64_t capacity;

    _Atomic(uint64_t) outside, managed; /* see outside.h; the second is part of the first */

    _Atomic(uint64_t) spilled;
    _Atomic(uint64_t) overhead; /* of contexts and code; measured under --limit only */
    atomic_uint waiters;        /* threads in --oom-wait */
    atomic_bool is_open;

    /* Reasons for a launch to call mw_card_note_launch(). */
    atomic_bool in_model, wants_survey;

    struct mw_lock lock; /* guards the rest */
    uint64_t peak, peak_ms;
    uint64_t first_ms; /* of the first allocation */
    /* In use on the card and not counted here: when the first context was new, and lately. */
    _Atomic(uint64_t) first_uncounted, uncounted;
    bool is_surveyed;

    /* As of the last allocation that was noted. */
    uint32_t round;
    uint64_t noted_us, launches, level;
    struct mw_trend trend;
    struct mw_site_history {
        uint32_t rounds, last_round;
        uint64_t first_ms;
    } sites[MW_MOST_SITES];
};

/* NULL for a device that cannot be tracked. The first call for a device makes driver calls. */
struct mw_card *mw_card_of(int device);

/* The next card that has been opened. Start with NULL. */
struct mw_card *mw_next_card(const struct mw_card *card);

#define MW_EACH_CARD(card) \
    for (struct mw_card * (card) = mw_next_card(NULL); (card); (card) = mw_next_card(card))

struct mw_usage {
    uint64_t live, cached;
    uint64_t requests, hits, launches;
    uint64_t arena_peak;
};
struct mw_usage mw_card_usage(const struct mw_card *card);

/* Asks the driver how much of the card is in use. False if it does not say. */
bool mw_card_survey(struct mw_card *card, size_t *available);

/* A guess at the overhead, from what was not counted at the start. */
uint64_t mw_card_usual_overhead(const struct mw_card *card);

/* For a context that has just been made. */
void mw_card_note_context(struct mw_context *context);

/* After an allocation that is already counted. Returns its call site. Hold no lock. */
uint32_t mw_card_note_allocation(struct mw_card *card, uint64_t size, bool from_driver);

/* Sends the device's next requests past the fast path, so that they are noted. */
void mw_card_watch_requests(const struct mw_card *card, unsigned count);

void mw_card_note_launch(struct mw_card *card);

/* Brings the device's figures and timeline in the record up to date. */
void mw_card_publish(struct mw_card *card);
