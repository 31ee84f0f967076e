#include "arena/idle.h"

void mw_idle_init(struct mw_idle *idle)
{
    for (struct mw_ring *band = idle->bands; band < idle->bands + MW_BAND_COUNT; band++)
        *band = (struct mw_ring){band, band};
}

struct mw_block *mw_idle_smallest_from(const struct mw_idle *idle, uint32_t size_class)
{
    uint32_t word = size_class / 64;
    uint64_t classes = idle->class_in_use[word] & UINT64_MAX << size_class % 64;

    for (uint32_t from = word + 1; !classes; from = (from / 64 + 1) * 64) {
        if (from >= MW_COUNT(idle->class_in_use))
            return NULL;
        uint64_t words = idle->word_in_use[from / 64] & UINT64_MAX << from % 64;
        if (words) {
            word = from / 64 * 64 + (uint32_t)__builtin_ctzll(words);
            classes = idle->class_in_use[word];
        }
    }
    return idle->classes[word * 64 + (uint32_t)__builtin_ctzll(classes)];
}

struct mw_block *mw_idle_largest(const struct mw_idle *idle)
{
    for (size_t top = MW_COUNT(idle->word_in_use); top--;) {
        if (!idle->word_in_use[top])
            continue;
        size_t word = top * 64 + 63 - (size_t)__builtin_clzll(idle->word_in_use[top]);
        return idle->classes[word * 64 + 63 - (size_t)__builtin_clzll(idle->class_in_use[word])];
    }
    return NULL;
}

static struct mw_block *highest_scoring(const struct mw_idle *idle, bool weigh_by_size)
{
    struct mw_block *best = NULL;
    double best_score = 0;

    for (const struct mw_ring *band = idle->bands; band < idle->bands + MW_BAND_COUNT; band++) {
        if (band->next == band)
            continue;
        struct mw_block *block =
            (struct mw_block *)((char *)band->next - offsetof(struct mw_block, in_band));
        double score = (double)(idle->tick - block->idle_since_tick);
        if (weigh_by_size)
            score *= (double)block->size;
        if (score > best_score) {
            best = block;
            best_score = score;
        }
    }
    return best;
}

struct mw_block *mw_idle_oldest(const struct mw_idle *idle)
{
    return highest_scoring(idle, false);
}

struct mw_block *mw_idle_least_useful(const struct mw_idle *idle)
{
    return highest_scoring(idle, true);
}
