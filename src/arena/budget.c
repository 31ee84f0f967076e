#include "arena/budget.h"

static bool was_just_evicted(const struct mw_budget *budget, uint32_t size_class, uint64_t now_ms)
{
    uint32_t seconds = (uint32_t)(now_ms / 1000) - budget->evicted[size_class].at_second;

    return budget->evicted[size_class].count && seconds <= MW_IDLE_LIFETIME_MS / 1000;
}

void mw_budget_note_eviction(struct mw_budget *budget, uint32_t size_class, uint64_t now_ms)
{
    if (!was_just_evicted(budget, size_class, now_ms))
        budget->evicted[size_class].count = 0;
    budget->evicted[size_class].count++;
    budget->evicted[size_class].at_second = (uint32_t)(now_ms / 1000);
}

void mw_budget_note_need(struct mw_budget *budget, uint64_t now_ms)
{
    if (now_ms - budget->last_needed_ms > MW_IDLE_LIFETIME_MS)
        budget->earned = 0;
    budget->last_needed_ms = now_ms;
}

void mw_budget_note_miss(struct mw_budget *budget, uint64_t size, uint64_t peak_live,
                         uint64_t now_ms)
{
    uint32_t size_class = mw_class_of(size);

    if (!budget->learns || !was_just_evicted(budget, size_class, now_ms))
        return;
    budget->evicted[size_class].count--;
    mw_budget_note_need(budget, now_ms);
    budget->earned = mw_min(budget->earned + size, mw_budget_footprint_limit(budget, peak_live));
}

uint64_t mw_budget_footprint_limit(const struct mw_budget *budget, uint64_t peak_live)
{
    if (!budget->learns)
        return UINT64_MAX;
    return peak_live + mw_max(peak_live / 2, budget->base);
}

uint64_t mw_budget_idle_limit(const struct mw_budget *budget, uint64_t in_use, uint64_t peak_live)
{
    uint64_t room = mw_excess(mw_budget_footprint_limit(budget, peak_live), in_use);

    return mw_min(budget->base + budget->earned, room);
}

uint64_t mw_budget_slack_limit(uint64_t peak_live, bool out_of_memory)
{
    return peak_live / 128 + (out_of_memory ? 12 : 4) * MW_MIB;
}
