#include <criterion/criterion.h>

#include "rig.h"

static struct rig *rig;

static void set_up(void)
{
    rig = rig_new(64 * MW_GIB);
}

static void tear_down(void)
{
    rig_destroy(rig);
}

TestSuite(arena, .init = set_up, .fini = tear_down);

Test(arena, a_free_waits_and_the_block_is_served_again)
{
    uint64_t first = rig_alloc(rig, 3 * MW_MIB);

    rig_free(rig, first);
    cr_assert_eq(rig->settles, 1);
    cr_assert_eq(rig_alloc(rig, 4 * MW_MIB), first);
    cr_assert_eq(rig->allocs, 1);
    cr_assert_eq(rig->frees + rig->evictions, 0);
}

Test(arena, classes_are_the_sizes_that_the_driver_rounds_to)
{
    cr_assert_eq(rig_size_at(rig, rig_alloc(rig, 1)), 512);
    cr_assert_eq(rig_size_at(rig, rig_alloc(rig, 513)), 1024);
    cr_assert_eq(rig_size_at(rig, rig_alloc(rig, MW_MIB)), MW_MIB);
    cr_assert_eq(rig_size_at(rig, rig_alloc(rig, MW_MIB + 1)), 2 * MW_MIB);
    cr_assert_eq(mw_class_of(MW_LARGEST_BLOCK), MW_CLASS_COUNT - 1);
}

Test(arena, neighbour_cannot_take_a_block_freed_between_steps)
{
    uint64_t block = rig_alloc(rig, 18000000);

    for (uint64_t size = 10000000; size <= 18000000; size += 500000) {
        rig_free(rig, block);
        rig_neighbour_takes_all_free_memory(rig);
        cr_assert_eq(rig_alloc(rig, size), block);
    }
    cr_assert_eq(rig->evictions, 0);
}

Test(arena, a_much_larger_block_is_released_not_wasted)
{
    rig_free(rig, rig_alloc(rig, 100 * MW_MIB));
    rig_neighbour_takes_all_free_memory(rig);

    cr_assert_eq(rig_size_at(rig, rig_alloc(rig, 10 * MW_MIB)), 10 * MW_MIB);
    cr_assert_neq(rig_alloc(rig, 90 * MW_MIB), 0);
}

Test(arena, only_what_is_needed_is_released)
{
    uint64_t blocks[] = {rig_alloc(rig, 4 * MW_MIB), rig_alloc(rig, 10 * MW_MIB),
                         rig_alloc(rig, 40 * MW_MIB), rig_alloc(rig, 4096)};

    for (size_t i = 0; i < MW_COUNT(blocks); i++)
        rig_free(rig, blocks[i]);
    rig->capacity = rig->used + 94 * MW_MIB;

    cr_assert_neq(rig_alloc(rig, 100 * MW_MIB), 0);
    cr_assert_eq(rig->evictions, 1);
    cr_assert_eq(rig_size_at(rig, blocks[1]), 0);
}

Test(arena, double_and_interior_frees_are_told_apart)
{
    uint64_t block = rig_alloc(rig, 4096);
    int status = -1;

    cr_assert_eq(mw_arena_free(rig->arena, block + 512, &status), MW_NOT_OURS);
    rig_free(rig, block);
    cr_assert_eq(mw_arena_free(rig->arena, block, &status), MW_ALREADY_FREE);
    cr_assert_eq(status, -1);
}

Test(arena, a_block_that_cannot_be_settled_or_was_exposed_is_really_freed)
{
    uint64_t exposed = rig_alloc(rig, 4096);

    mw_arena_forbid_reuse(rig->arena, exposed);
    rig_free(rig, exposed);
    cr_assert_eq(rig->settles, 0);
    rig->uncacheable = true;
    rig_free(rig, rig_alloc(rig, 4096));
    cr_assert_eq(rig->frees, 2);
    cr_assert_eq(rig->used, 0);
}

Test(arena, a_refused_free_or_eviction_loses_nothing)
{
    uint64_t live = rig_alloc(rig, 4096), requested;
    int status = 0;

    rig_free(rig, rig_alloc(rig, 8 * MW_MIB));
    rig->uncacheable = rig->frees_fail = true;
    cr_assert_eq(mw_arena_free(rig->arena, live, &status), MW_IN_USE);
    cr_assert_eq(status, RIG_BROKEN);
    cr_assert_eq(mw_arena_find(rig->arena, live, &requested), MW_IN_USE);
    cr_assert_eq(mw_arena_release(rig->arena, UINT64_MAX), 0);

    rig->frees_fail = false;
    rig_free(rig, live);
    mw_arena_release(rig->arena, UINT64_MAX);
    cr_assert_eq(rig->used, 0);
}

Test(arena, nothing_is_served_while_frozen_or_after_the_blocks_are_gone)
{
    uint64_t block = rig_alloc(rig, 4096);

    rig_free(rig, block);
    cr_assert_eq(mw_arena_freeze(rig->arena), block);
    cr_assert_neq(rig_alloc(rig, 4096), block);
    mw_arena_thaw(rig->arena, false);
    cr_assert_eq(rig_alloc(rig, 4096), block);

    rig_free(rig, block);
    mw_arena_freeze(rig->arena);
    mw_arena_thaw(rig->arena, true);
    cr_assert_eq(mw_arena_stats(rig->arena).held, 0);
    cr_assert_neq(rig_alloc(rig, 4096), block);
}

Test(arena, a_page_counts_as_idle_only_when_all_its_blocks_are)
{
    uint64_t one = rig_alloc(rig, 4096), other = rig_alloc(rig, 4096);

    rig_free(rig, one);
    cr_assert_eq(mw_arena_stats(rig->arena).idle, 0);
    rig_free(rig, other);
    cr_assert_eq(mw_arena_stats(rig->arena).idle, 2 * MW_MIB);
}
