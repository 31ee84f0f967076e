#include "gpu/card/outside.h"

#include "base/options.h"
#include "gpu/cache/pressure.h"
#include "gpu/card/reserve.h"
#include "gpu/card/room.h"
#include "gpu/hooks/handlers.h"
#include "gpu/request/rescue.h"
#include "gpu/watch/failure.h"

struct counted {
    struct mw_table_node node;
    uint64_t size;
    const struct mw_context *context; /* NULL unless it ends with that */
    enum mw_outside_kind kind;
    uint32_t site;
};

/* Their locks rank with an arena's. */
static struct ledger {
    _Alignas(64) struct mw_lock lock;
    struct mw_table blocks;
    uint64_t peak;
} ledgers[MW_MOST_DEVICES];

/* Returns whether that made more memory count than ever before. */
static bool enter(struct mw_card *card, const struct counted *block)
{
    struct ledger *ledger = &ledgers[card->device];

    mw_lock(&ledger->lock);
    ledger->blocks.record_size = sizeof *block;
    struct counted *entered = mw_table_find(&ledger->blocks, block->node.key);
    if (entered) {
        /* A graph or a library that memweir cannot see has freed the last one there. */
        card->outside -= entered->size;
        card->managed -= entered->kind == MW_MANAGED ? entered->size : 0;
    } else {
        entered = mw_table_add(&ledger->blocks, block->node.key);
    }
    if (entered) {
        *entered =
            (struct counted){entered->node, block->size, block->context, block->kind, block->site};
        card->outside += block->size;
        card->managed += block->kind == MW_MANAGED ? block->size : 0;
    }
    bool is_peak = card->outside > ledger->peak;
    ledger->peak = mw_max(ledger->peak, card->outside);
    mw_unlock(&ledger->lock);
    return is_peak;
}

static void remove_block(struct mw_card *card, struct counted *block)
{
    card->outside -= block->size;
    card->managed -= block->kind == MW_MANAGED ? block->size : 0;
    mw_table_remove(&ledgers[card->device].blocks, block);
}

static bool take(struct mw_card *card, uint64_t key, struct counted *taken)
{
    struct ledger *ledger = &ledgers[card->device];

    if (!card->outside)
        return false;
    mw_lock(&ledger->lock);
    struct counted *block = mw_table_find(&ledger->blocks, key);
    if (block) {
        *taken = *block;
        remove_block(card, block);
    }
    mw_unlock(&ledger->lock);
    return block;
}

void mw_outside_add(struct mw_card *card, uint64_t key, uint64_t size, enum mw_outside_kind kind)
{
    struct ledger *ledger = &ledgers[card->device];
    const struct mw_context *context =
        kind == MW_MANAGED || kind == MW_ARRAY ? mw_current_context() : NULL;
    bool is_peak = enter(card, &(struct counted){{NULL, key}, size, context, kind, 0});

    mw_end_allocation(card);
    /* PyTorch creates all the pieces of a segment before it maps one, and only then has it. */
    mw_thread_was_refused &= kind == MW_PHYSICAL;
    /* Below its peak, a pool answers about as fast as the cache does. */
    if (kind == MW_POOLED && !is_peak && mw_config.stacks != MW_STACKS_ALL &&
        !mw_failure_is_open(card))
        return;
    uint32_t site = mw_card_note_allocation(card, size, true);
    mw_lock(&ledger->lock);
    struct counted *block = mw_table_find(&ledger->blocks, key);
    if (block)
        block->site = site;
    mw_unlock(&ledger->lock);
}

void mw_outside_drop(struct mw_card *card, uint64_t key)
{
    take(card, key, &(struct counted){0});
}

CUresult mw_outside_free(const struct mw_call *free_call)
{
    CUdeviceptr pointer = free_call->arguments[0];
    struct counted taken;

    /* The record goes first, because another thread may be given the address at once. */
    MW_EACH_CARD (card) {
        if (pointer & 1 || !take(card, pointer, &taken))
            continue;
        CUresult status = mw_driver_call(free_call);
        if (status != CUDA_SUCCESS)
            enter(card, &taken);
        else if (taken.kind != MW_POOLED)
            mw_reserve_balance(card);
        return status;
    }
    return mw_driver_call(free_call);
}

void mw_outside_forget(const struct mw_context *context)
{
    struct mw_card *card = context->card;

    if (!card || !card->outside)
        return;
    struct ledger *ledger = &ledgers[card->device];
    mw_lock(&ledger->lock);
    for (struct counted *block = mw_table_next(&ledger->blocks, NULL), *next; block; block = next) {
        next = mw_table_next(&ledger->blocks, block);
        if (block->context == context)
            remove_block(card, block);
    }
    mw_unlock(&ledger->lock);
}

void mw_outside_each(const struct mw_card *card, mw_block_visitor *visit, void *data)
{
    struct ledger *ledger = &ledgers[card->device];

    if (!mw_lock_unless_stuck(&ledger->lock))
        return;
    for (struct counted *block = NULL; (block = mw_table_next(&ledger->blocks, block));)
        visit(data, block->site, block->size);
    mw_unlock(&ledger->lock);
}

CUresult mw_outside_alloc(const struct mw_call *call, int device, uint64_t size,
                          enum mw_outside_kind kind)
{
    device = mw_device_meant(device);
    CUresult status = mw_call_with_retry(call, device, size);
    struct mw_card *card = status == CUDA_SUCCESS && size ? mw_card_of(device) : NULL;

    if (card)
        mw_outside_add(card, *(uint64_t *)call->arguments[0], size, kind);
    return status;
}

CUresult mw_on_managed_alloc(struct mw_call *call)
{
    return mw_outside_alloc(call, MW_CURRENT_DEVICE, call->arguments[1], MW_MANAGED);
}
