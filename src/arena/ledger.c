#include "arena/ledger.h"

static struct mw_page *page_for(struct mw_arena *arena, uint64_t address)
{
    struct mw_page *page = mw_table_find(&arena->pages, address / MW_DEVICE_PAGE);

    return page ? page : mw_table_add(&arena->pages, address / MW_DEVICE_PAGE);
}

struct mw_block *mw_ledger_add(struct mw_arena *arena, uint64_t address, uint64_t size)
{
    struct mw_block *block = mw_table_find(&arena->blocks, address);

    /* Upstream has issued this address again, so something freed it behind our back. A thread
     * may still point to a settling record: leave that one for it to free. */
    if (block && block->state == MW_BLOCK_SETTLING) {
        block->reusable = false;
        return NULL;
    }
    if (block)
        mw_ledger_remove(arena, block);
    block = mw_table_add(&arena->blocks, address);
    if (!block)
        return NULL;

    block->size = mw_rounded_size(size);
    block->size_class = mw_class_of(size);
    mw_idle_enrol(&arena->idle, block);
    uint64_t newly_held = block->size;
    if (block->size <= MW_SMALL_LIMIT) {
        block->page = page_for(arena, address);
        if (!block->page) {
            mw_table_remove(&arena->blocks, block);
            return NULL;
        }
        arena->small_held += block->size;
        newly_held = block->page->blocks++ == 0 ? MW_DEVICE_PAGE : 0;
    }
    arena->stats.held += newly_held;
    arena->stats.idle += newly_held;
    arena->stats.peak_held = mw_max(arena->stats.peak_held, arena->stats.held);
    return block;
}

void mw_ledger_remove(struct mw_arena *arena, struct mw_block *block)
{
    uint64_t returned = block->page ? 0 : block->size;

    if (block->state == MW_BLOCK_IDLE)
        mw_idle_remove(&arena->idle, block);
    else
        mw_ledger_end_use(arena, block);
    mw_idle_forget(block);
    if (block->page)
        arena->small_held -= block->size;
    if (block->page && --block->page->blocks == 0) {
        mw_table_remove(&arena->pages, block->page);
        returned = MW_DEVICE_PAGE;
    }
    arena->stats.held -= returned;
    arena->stats.idle -= returned;
    mw_table_remove(&arena->blocks, block);
}

void mw_ledger_wipe(struct mw_arena *arena)
{
    mw_idle_clear(&arena->idle);
    mw_table_clear(&arena->blocks);
    mw_table_clear(&arena->pages);
    arena->stats.live = arena->stats.held = arena->stats.idle = 0;
    arena->slack = arena->small_held = arena->small_in_use = 0;
    arena->budget.earned = 0;
    arena->wipes++;
}
