/* How much idle memory an arena may keep. Guarded by the arena's lock.
 *
 * The base is kept for good. More is earned only by asking again for a size that was just evicted,
 * so a one-off release goes back to the driver and a loop stops calling it. */
#pragma once

#include "arena/block.h"

#define MW_BASE_CACHE (256 * MW_MIB)

/* How long an eviction is remembered, and how long earned memory may lie idle. */
enum { MW_IDLE_LIFETIME_MS = 28000 };

struct mw_budget {
    uint64_t base;
    bool learns;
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

/* Call when more than the base is idle: it renews what was earned, or lets it lapse. */
void mw_budget_note_need(struct mw_budget *budget, uint64_t now_ms);

/* The most that may be idle after a free, while `in_use` bytes are held for live blocks. */
uint64_t mw_budget_idle_limit(const struct mw_budget *budget, uint64_t in_use, uint64_t peak_live);

/* The most that live and idle blocks together should ever take. */
uint64_t mw_budget_footprint_limit(const struct mw_budget *budget, uint64_t peak_live);

/* The most that live blocks, all together, may be larger than their requests. Unlike idle memory
 * it cannot be taken back, so it stays under 1% of the peak plus a few pages. */
uint64_t mw_budget_slack_limit(uint64_t peak_live, bool out_of_memory);
