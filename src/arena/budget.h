/* How much idle memory an arena may keep. Guarded by the arena's lock.
 *
 * The base is kept for good. More is earned only by asking again for a size that was just evicted,
 * so a one-off release goes back to the driver and a loop stops calling it.
 *
 * A miss cannot evict while the GPU is busy. Once that has been seen, frees leave room under the
 * footprint limit for the misses that may come before the next free. */
#pragma once

#include "arena/block.h"

#define MW_BASE_CACHE (256 * MW_MIB)

/* How long an eviction is remembered, and how long earned memory may lie idle. */
enum { MW_IDLE_LIFETIME_MS = 28000 };

/* A look at a busy GPU takes time, so frees that do not wait look only this often. */
enum { MW_BUSY_PAUSE_MS = 50 };

struct mw_budget {
    uint64_t base;
    bool learns;
    bool leaves_room;
    uint64_t spare;                /* held this far above the live peak is within every limit */
    uint64_t burst, largest_burst; /* bytes missed below the live peak, with no free between */
    uint64_t frees_before_burst;
    uint64_t capacity;                     /* of the card */
    uint64_t peak_small, small_idle_limit; /* see mw_budget_note_small() */
    uint64_t earned;
    uint64_t last_needed_ms; /* when `earned` last grew or was drawn on */
    struct {
        uint32_t count;
        uint32_t at_second;
    } evicted[MW_CLASS_COUNT];
};

void mw_budget_note_eviction(struct mw_budget *budget, uint32_t size_class, uint64_t now_ms);
void mw_budget_note_miss(struct mw_budget *budget, uint64_t size, uint64_t peak_live,
                         uint64_t now_ms);

/* Call for a miss that leaves the live peak as it is. `frees` counts all frees so far. */
void mw_budget_note_burst(struct mw_budget *budget, uint64_t size, uint64_t frees);
void mw_budget_note_busy_miss(struct mw_budget *budget);

/* Idle small blocks make the driver open further pages, live ones then scatter over those, and no
 * eviction can return a page that has a live block. So few are kept once the program has used half
 * of the card. Before that, they may add up to their peak in use, and more on a nearly empty card.
 */
void mw_budget_note_small(struct mw_budget *budget, uint64_t small_in_use, uint64_t peak_live);

/* Whether a block of this class has ever been evicted. */
static inline bool mw_budget_has_evicted(const struct mw_budget *budget, uint32_t size_class)
{
    return budget->evicted[size_class].at_second || budget->evicted[size_class].count;
}

/* Call when more than the base is idle: it renews what was earned, or lets it lapse. */
void mw_budget_note_need(struct mw_budget *budget, uint64_t now_ms);

/* The most that may be idle after a free, while `in_use` bytes are held for live blocks. */
uint64_t mw_budget_idle_limit(const struct mw_budget *budget, uint64_t in_use, uint64_t peak_live);

/* The most that live and idle blocks together should ever take. */
uint64_t mw_budget_footprint_limit(const struct mw_budget *budget, uint64_t peak_live);

/* The most room that frees may leave under that limit. */
uint64_t mw_budget_most_room(const struct mw_budget *budget, uint64_t peak_live);

/* The most that live blocks, all together, may be larger than their requests. Unlike idle memory
 * it cannot be taken back, so it stays under 1% of the peak plus two pages. */
uint64_t mw_budget_slack_limit(const struct mw_budget *budget, uint64_t peak_live);
