#include <criterion/criterion.h>
#include <stdlib.h>

#include "arena/ranges.h"
#include "base/bits.h"

enum { START = 1 << 20, GRAIN = 512 };

static struct mw_ranges ranges;

static void set_up(void)
{
    mw_ranges_init(&ranges, START, sizeof(struct mw_range));
    cr_assert(mw_ranges_set_end(&ranges, START + MW_GIB));
}

TestSuite(ranges, .init = set_up);

Test(ranges, freed_neighbours_serve_one_larger_request)
{
    struct mw_range *blocks[4];

    for (int i = 0; i < 4; i++)
        blocks[i] = mw_ranges_take(&ranges, MW_MIB);
    mw_ranges_give(&ranges, blocks[0]);
    mw_ranges_give(&ranges, blocks[2]);
    mw_ranges_give(&ranges, blocks[1]);
    cr_assert_eq(mw_ranges_take(&ranges, 3 * MW_MIB)->node.key, START);
}

Test(ranges, a_hole_is_used_before_the_end_however_little_of_that_is_left)
{
    struct mw_range *hole = mw_ranges_take(&ranges, 100 * MW_MIB);

    cr_assert_not_null(mw_ranges_take(&ranges, MW_GIB - 101 * MW_MIB));
    mw_ranges_give(&ranges, hole);
    cr_assert_eq(mw_ranges_take(&ranges, MW_MIB)->node.key, START);
    cr_assert_null(mw_ranges_take(&ranges, 100 * MW_MIB));
}

Test(ranges, random_use_keeps_every_invariant)
{
    struct mw_range *blocks[64] = {0};

    srand(1);
    for (int step = 0; step < 20000; step++) {
        struct mw_range **block = &blocks[(size_t)rand() % MW_COUNT(blocks)];
        uint64_t size = GRAIN * (1 + (uint64_t)rand() % (1U << rand() % 17));
        if (!*block) {
            *block = mw_ranges_take(&ranges, size);
            cr_assert(!*block || (*block)->size == size);
        } else if (step % 3 == 0) {
            uint64_t before = (*block)->size;
            bool resized = mw_ranges_resize(&ranges, *block, size);
            cr_assert_eq((*block)->size, resized ? size : before);
            cr_assert_eq(mw_ranges_around(&ranges, (*block)->node.key + GRAIN - 1), *block);
        } else {
            mw_ranges_give(&ranges, *block);
            *block = NULL;
        }
        if (step % 7 == 0)
            cr_assert(mw_ranges_set_end(&ranges, mw_ranges_used_end(&ranges) + step % 2 * MW_GIB));
        const char *broken = mw_ranges_verify(&ranges);
        cr_assert_null(broken, "step %d: %s", step, broken);
    }
}

Test(bits, agree_with_an_array_of_bools)
{
    struct mw_bits bits = {0};
    bool plain[300] = {0};

    srand(2);
    cr_assert(mw_bits_reserve(&bits, MW_COUNT(plain)));
    for (int step = 0; step < 5000; step++) {
        size_t to = (size_t)rand() % (MW_COUNT(plain) + 1), from = (size_t)rand() % (to + 1);
        size_t changed = 0, end = from;
        bool value = rand() % 2;
        for (size_t i = from; i < to; i++) {
            end = plain[i] == value ? i + 1 : end;
            changed += plain[i] != value;
            plain[i] = value;
        }
        cr_assert_eq(mw_bits_end_of_last(&bits, from, to, value), end);
        cr_assert_eq(mw_bits_fill(&bits, from, to, value), changed);
        if (step == 2500)
            cr_assert(mw_bits_reserve(&bits, 4 * bits.capacity));
    }
}
