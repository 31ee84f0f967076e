#include <criterion/criterion.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/system.h"
#include "host/heap/large.h"
#include "host/heap/large_heap.h"
#include "rig.h"

#define THRESHOLD (20 * MW_MIB)
#define BASE (THRESHOLD + 4 * MW_MIB)

static struct mw_large_effect effect;

static void start(size_t address_limit)
{
    mw_large_start(address_limit);
    mw_large_fix_threshold(THRESHOLD);
}

/* A block takes an odd number of lines, so this makes it whole pages less one line. */
static void *alloc(size_t size, bool zeroed)
{
    return mw_large_alloc(size - MW_LINE, 16, zeroed, &effect);
}

static size_t mib(size_t bytes)
{
    return (bytes + MW_MIB / 2) / MW_MIB;
}

static bool give(void *block)
{
    return mw_large_free(block, &effect);
}

static bool holds(const char *block, size_t size, char byte)
{
    return block[0] == byte && memcmp(block, block + 1, size - 1) == 0;
}

/* Its pages are not touched, since the books do not depend on that. */
static void step_of_160_mib(void)
{
    void *blocks[10];

    for (size_t i = 0; i < MW_COUNT(blocks); i++)
        cr_assert_not_null(blocks[i] = alloc(16 * MW_MIB, false));
    for (size_t i = 0; i < MW_COUNT(blocks); i++)
        cr_assert(give(blocks[i]));
    cr_assert_null(mw_large_heap_verify());
}

Test(large_heap, more_than_the_base_is_kept_only_once_it_is_asked_for_again)
{
    start(0);
    step_of_160_mib();
    cr_assert_leq(mw_large_usage().idle, BASE);
    step_of_160_mib();
    cr_assert_eq(mib(mw_large_usage().idle), 160);
    mw_large_release(SIZE_MAX);
    cr_assert_eq(mw_large_usage().idle, 0);
}

Test(large_heap, a_block_is_mapped_until_a_mapped_one_as_large_has_been_freed)
{
    mw_large_start(0);
    void *first = alloc(6 * MW_MIB, false), *second = alloc(6 * MW_MIB, false);

    cr_assert_eq(mw_large_usage().mappings, 2);
    cr_assert(give(first) && alloc(6 * MW_MIB, false) && alloc(7 * MW_MIB, false));
    cr_assert_eq(mib(mw_large_usage().live), 6);
    cr_assert(give(second) && give(alloc(40 * MW_MIB, false)) && alloc(40 * MW_MIB, false));
    cr_assert_eq(mib(mw_large_usage().live), 6);
}

Test(large_heap, arrays_of_one_size_start_in_many_cache_sets)
{
    unsigned in_set[64] = {0};

    start(0);
    for (int array = 0; array < 64; array++) {
        uintptr_t block =
            (uintptr_t)mw_large_alloc(array % 2 ? MW_MIB : 2 * THRESHOLD, 16, false, &effect);
        cr_assert_leq(++in_set[block / 64 % 64], 10);
    }
}

Test(large_heap, a_mapping_that_grows_in_small_steps_is_seldom_remapped)
{
    size_t remaps = 0;

    mw_large_start(0);
    void *block = alloc(MW_MIB, false);
    for (size_t size = MW_MIB; size < 256 * MW_MIB; size += 4 * MW_KIB) {
        if (mw_large_fits(mw_large_size(block), size))
            continue;
        cr_assert_not_null(block = mw_large_resize(block, size, true, &effect));
        remaps++;
    }
    cr_assert_lt(remaps, 60);
}

Test(large_heap, under_an_address_limit_it_never_keeps_more_than_its_share)
{
    start(MW_GIB);
    for (int step = 0; step < 3; step++) {
        step_of_160_mib();
        cr_assert_leq(mw_large_usage().idle, MW_GIB / 32);
    }
}

Test(large_heap, idle_pages_make_way_for_a_new_mapping_but_not_for_a_recurring_one)
{
    start(0);
    step_of_160_mib();
    step_of_160_mib();
    for (int turn = 0; turn < 3; turn++) {
        cr_assert(give(alloc(100 * MW_MIB, false)));
        cr_assert(mib(mw_large_usage().idle) >= 56 && mib(mw_large_usage().idle) <= 60);
    }
}

Test(large_heap, idle_pages_make_way_for_growth_that_malloc_does_not_see)
{
    start(0);
    step_of_160_mib();
    step_of_160_mib();
    cr_assert_eq(mib(mw_large_expire(200 * MW_MIB)), 160);
    cr_assert_eq(mib(mw_large_expire(240 * MW_MIB)), 120);
    cr_assert_eq(mib(mw_large_expire(200 * MW_MIB)), 120);
    cr_assert_eq(mib(mw_large_expire(220 * MW_MIB)), 100);
}

/* The kernel refuses to drop locked pages, so they must not be taken for zeroed ones. */
Test(large_heap, pages_that_were_left_locked_are_cleared)
{
    start(0);
    char *block = memset(alloc(MW_MIB, false), 1, MW_MIB - MW_LINE);

    /* AddressSanitizer's mlock does nothing. */
    cr_assert_eq(syscall(SYS_mlock, block, 32 * MW_KIB), 0);
    cr_assert(give(block));
    mw_large_release(SIZE_MAX);
    cr_assert_eq(alloc(MW_MIB, true), block);
    cr_assert(holds(block, MW_MIB - MW_LINE, 0));
}

Test(large_heap, a_mapping_in_its_way_is_left_alone)
{
    start(0);
    char *ahead = (char *)alloc(MW_MIB, false) + 8 * MW_MIB;

    cr_assert_eq(mw_map_for_program(ahead, MW_MIB, 0), ahead);
    memset(ahead, 9, MW_MIB);
    cr_assert(give(memset(alloc(16 * MW_MIB, false), 1, 15 * MW_MIB)));
    cr_assert_eq(mw_large_usage().idle, 0);
    cr_assert(holds(ahead, MW_MIB, 9));
}

Test(large_heap, only_the_start_of_a_live_block_can_be_freed)
{
    start(0);
    char *block = alloc(MW_MIB, false);
    void *found;

    cr_assert_not(give(block + 4096));
    cr_assert(mw_large_around(block + 4096, &found) && found == block);
    cr_assert(give(block));
    cr_assert_not(give(block));
    cr_assert(mw_large_around(block, &found) && !found);
}

Test(large_heap, the_walker_names_an_idle_page_in_a_live_block)
{
    start(0);
    void *block = alloc(MW_MIB, false);

    cr_assert(give(block));
    cr_assert_null(mw_large_heap_verify());
    mw_ranges_find(&mw_large_heap.ranges, (uintptr_t)block)->is_free = false;
    cr_assert_str_eq(mw_large_heap_verify(), "apart");
}

Test(large_heap, random_calls_keep_the_data_and_the_invariants)
{
    struct {
        char *block;
        size_t size;
    } slots[32] = {0}, *slot;
    uint64_t random = 1;

    start(0);
    for (int step = 0; step < 8000; step++) {
        size_t size = MW_SMALLEST_LARGE + next_random(&random) % (200 * MW_KIB);
        unsigned choice = next_random(&random) % 64;
        slot = &slots[next_random(&random) % MW_COUNT(slots)];
        char *block = slot->block, byte = (char)(1 + (slot - slots));

        if (!choice) {
            mw_large_release(SIZE_MAX);
        } else if (!block) {
            size_t alignment = (size_t)16 << next_random(&random) % 9;
            block = mw_large_alloc(size, alignment, choice % 2, &effect);
            cr_assert((uintptr_t)block % alignment == 0 &&
                      (choice % 2 == 0 || holds(block, size, 0)));
            slot->block = memset(block, byte, slot->size = size);
        } else if (choice % 4) {
            cr_assert(holds(block, slot->size, byte) && give(block));
            slot->block = NULL;
        } else if (mw_large_resize(block, size, false, &effect)) {
            cr_assert(holds(block, mw_min(size, slot->size), byte));
            memset(block, byte, slot->size = size);
        }
        cr_assert_null(mw_large_heap_verify(), "step %d", step);
    }
}

Test(large_heap, pages_that_were_mostly_never_touched_are_not_kept)
{
    start(0);
    step_of_160_mib();
    step_of_160_mib();
    cr_assert_eq(mw_large_expire(30 * MW_MIB), 0);
    step_of_160_mib();
    cr_assert_leq(mw_large_usage().idle, BASE);
}
