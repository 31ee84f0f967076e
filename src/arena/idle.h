/* The index of idle blocks: by class, to serve a request, and by age, to choose what to evict.
 * Every operation takes constant time. Guarded by the arena's lock. */
#pragma once

#include "arena/block.h"

/* A band holds the blocks whose sizes have the same highest bit, oldest first. */
enum { MW_BAND_COUNT = 40 };

struct mw_idle {
    uint64_t bytes;
    uint64_t tick; /* counts the blocks that have been added */
    struct mw_ring bands[MW_BAND_COUNT];
    uint64_t word_in_use[MW_CLASS_COUNT / 64 / 64];
    uint64_t class_in_use[MW_CLASS_COUNT / 64];
    struct mw_block *classes[MW_CLASS_COUNT]; /* newest first */
};

/* `idle` starts zeroed. */
void mw_idle_init(struct mw_idle *idle);

static inline void mw_idle_add(struct mw_idle *idle, struct mw_block *block)
{
    struct mw_block **head = &idle->classes[block->size_class];
    struct mw_ring *band = &idle->bands[63 - __builtin_clzll(block->size)];
    uint32_t word = block->size_class / 64;

    block->next_in_class = *head;
    block->link_in_class = head;
    if (*head)
        (*head)->link_in_class = &block->next_in_class;
    *head = block;
    idle->class_in_use[word] |= UINT64_C(1) << block->size_class % 64;
    idle->word_in_use[word / 64] |= UINT64_C(1) << word % 64;

    block->in_band = (struct mw_ring){band->previous, band};
    band->previous->next = &block->in_band;
    band->previous = &block->in_band;
    block->idle_since_tick = idle->tick++;
    idle->bytes += block->size;
}

static inline void mw_idle_remove(struct mw_idle *idle, struct mw_block *block)
{
    uint32_t word = block->size_class / 64;

    *block->link_in_class = block->next_in_class;
    if (block->next_in_class)
        block->next_in_class->link_in_class = block->link_in_class;
    if (!idle->classes[block->size_class] &&
        !(idle->class_in_use[word] &= ~(UINT64_C(1) << block->size_class % 64)))
        idle->word_in_use[word / 64] &= ~(UINT64_C(1) << word % 64);

    block->in_band.previous->next = block->in_band.next;
    block->in_band.next->previous = block->in_band.previous;
    idle->bytes -= block->size;
}

/* Each of these returns NULL if there is no such block. */

struct mw_block *mw_idle_smallest_from(const struct mw_idle *idle, uint32_t size_class);
struct mw_block *mw_idle_largest(const struct mw_idle *idle);
struct mw_block *mw_idle_oldest(const struct mw_idle *idle);

/* The block that has held the most memory idle for longest. Every miss costs about the same,
 * whatever its size, so one large block goes before many small ones. */
struct mw_block *mw_idle_least_useful(const struct mw_idle *idle);
