#include "gpu/card/outside.h"

#include "gpu/card/reserve.h"

struct counted {
    struct mw_table_node node;
    uint64_t size;
    const struct mw_context *context; /* NULL unless it ends with that */
    enum mw_outside_kind kind;
    uint32_t site;
};

static void remove_block(struct mw_card *card, struct counted *block)
{
    MW_CHECK(card->outside.bytes >= block->size);
    card->outside.bytes -= block->size;
    card->outside.managed -= block->kind == MW_MANAGED ? block->size : 0;
    mw_table_remove(&card->outside.blocks, block);
}

static bool enter(struct mw_card *card, const struct counted *block)
{
    struct mw_outside *ledger = &card->outside;

    mw_lock(&ledger->lock);
    ledger->blocks.record_size = sizeof *block;
    struct counted *entered = mw_table_find(&ledger->blocks, block->node.key);
    if (entered) {
        /* A graph or a library that memweir cannot see has freed the last one there. */
        remove_block(card, entered);
    }
    if ((entered = mw_table_add(&ledger->blocks, block->node.key))) {
        *entered =
            (struct counted){entered->node, block->size, block->context, block->kind, block->site};
        card->outside.bytes += block->size;
        card->outside.managed += block->kind == MW_MANAGED ? block->size : 0;
    }
    bool is_peak = card->outside.bytes > ledger->peak;
    ledger->peak = mw_max(ledger->peak, card->outside.bytes);
    mw_unlock(&ledger->lock);
    return is_peak;
}

static bool take(struct mw_card *card, uint64_t key, struct counted *taken)
{
    struct mw_outside *ledger = &card->outside;

    if (!card->outside.bytes)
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

bool mw_outside_add(struct mw_card *card, uint64_t key, uint64_t size, enum mw_outside_kind kind,
                    const struct mw_context *context)
{
    return enter(card, &(struct counted){{NULL, key}, size, context, kind, 0});
}

void mw_outside_label(struct mw_card *card, uint64_t key, uint32_t site)
{
    mw_lock(&card->outside.lock);
    struct counted *block = mw_table_find(&card->outside.blocks, key);
    if (block)
        block->site = site;
    mw_unlock(&card->outside.lock);
}

void mw_outside_drop(struct mw_card *card, uint64_t key)
{
    take(card, key, &(struct counted){0});
}

CUresult mw_outside_free(const struct mw_call *free_call, uint64_t pointer)
{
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

    if (!card || !card->outside.bytes)
        return;
    struct mw_outside *ledger = &card->outside;
    mw_lock(&ledger->lock);
    for (struct counted *block = mw_table_next(&ledger->blocks, NULL), *next; block; block = next) {
        next = mw_table_next(&ledger->blocks, block);
        if (block->context == context)
            remove_block(card, block);
    }
    mw_unlock(&ledger->lock);
}

void mw_outside_each(struct mw_card *card, mw_block_visitor *visit, void *data)
{
    struct mw_outside *ledger = &card->outside;

    if (!mw_lock_unless_stuck(&ledger->lock))
        return;
    for (struct counted *block = NULL; (block = mw_table_next(&ledger->blocks, block));)
        visit(data, block->site, block->size);
    mw_unlock(&ledger->lock);
}
