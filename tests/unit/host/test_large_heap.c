#include <criterion/criterion.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/system.h"
#include "host/heap/large.h"
#include "host/heap/large_heap.h"
#include "rig.h"

#define BASE (64 * MW_MIB)

static bool holds(const char *block, size_t size, char byte)
{
    return block[0] == byte && memcmp(block, block + 1, size - 1) == 0;
}

/* Its pages are not touched, since the books do not depend on that. */
static void step_of_160_mib(void)
{
    void *blocks[10];

    for (size_t i = 0; i < MW_COUNT(blocks); i++)
        cr_assert_not_null(blocks[i] = mw_large_alloc(16 * MW_MIB, false));
    for (size_t i = 0; i < MW_COUNT(blocks); i++)
        cr_assert(mw_large_free(blocks[i]));
    cr_assert_null(mw_large_heap_verify());
}

Test(large_heap, more_than_the_base_is_kept_only_once_it_is_asked_for_again)
{
    mw_large_start(0);
    step_of_160_mib();
    cr_assert_eq(mw_large_usage().idle, BASE);
    step_of_160_mib();
    cr_assert_eq(mw_large_usage().idle, 160 * MW_MIB);
    mw_large_release();
    cr_assert_eq(mw_large_usage().idle, 0);
}

Test(large_heap, a_one_off_release_goes_back_to_the_kernel_at_once)
{
    size_t before = mw_resident_bytes();

    mw_large_start(0);
    cr_assert(mw_large_free(memset(mw_large_alloc(2 * BASE, false), 1, 2 * BASE)));
    cr_assert_lt(mw_resident_bytes(), before + BASE + 6 * MW_MIB);
}

Test(large_heap, under_an_address_limit_it_never_keeps_more_than_its_share)
{
    mw_large_start(MW_GIB);
    for (int step = 0; step < 3; step++) {
        step_of_160_mib();
        cr_assert_eq(mw_large_usage().idle, MW_GIB / 32);
    }
}

/* Each new block is too large for the holes, so their pages must go to make way for it. */
Test(large_heap, holes_do_not_raise_the_peak)
{
    void *blocks[16];
    size_t peak = MW_COUNT(blocks) * 7 * MW_MIB;

    mw_large_start(0);
    for (size_t i = 0; i < MW_COUNT(blocks); i++)
        blocks[i] = mw_large_alloc(7 * MW_MIB, false);
    for (size_t i = 0; i < MW_COUNT(blocks); i += 2)
        cr_assert(mw_large_free(blocks[i]));
    for (size_t i = 0; i < 4; i++)
        cr_assert_not_null(mw_large_alloc(14 * MW_MIB, false));
    cr_assert_eq(mw_large_usage().live, peak);
    cr_assert_leq(mw_large_usage().idle, peak / 4);
}

/* The kernel refuses to drop locked pages, so they must not be taken for zeroed ones. */
Test(large_heap, pages_that_were_left_locked_are_cleared)
{
    mw_large_start(0);
    char *block = memset(mw_large_alloc(MW_MIB, false), 1, MW_MIB);

    /* AddressSanitizer's mlock does nothing. */
    cr_assert_eq(syscall(SYS_mlock, block, 32 * MW_KIB), 0);
    cr_assert(mw_large_free(block));
    mw_large_release();
    cr_assert_eq(mw_large_alloc(MW_MIB, true), block);
    cr_assert(holds(block, MW_MIB, 0));
}

Test(large_heap, a_mapping_in_its_way_is_left_alone)
{
    mw_large_start(0);
    char *ahead = (char *)mw_large_alloc(MW_MIB, false) + 8 * MW_MIB;

    cr_assert_eq(mw_map_for_program(ahead, MW_MIB, 0), ahead);
    memset(ahead, 9, MW_MIB);
    cr_assert(mw_large_free(memset(mw_large_alloc(16 * MW_MIB, false), 1, 16 * MW_MIB)));
    cr_assert_eq(mw_large_usage().idle, 0);
    cr_assert(holds(ahead, MW_MIB, 9));
}

Test(large_heap, only_the_start_of_a_live_block_can_be_freed)
{
    mw_large_start(0);
    char *block = mw_large_alloc(MW_MIB, false);
    void *found;

    cr_assert_not(mw_large_free(block + 4096));
    cr_assert(mw_large_around(block + 4096, &found) && found == block);
    cr_assert(mw_large_free(block));
    cr_assert_not(mw_large_free(block));
    cr_assert(mw_large_around(block, &found) && !found);
}

Test(large_heap, the_walker_names_an_idle_page_in_a_live_block)
{
    mw_large_start(0);
    void *block = mw_large_alloc(MW_MIB, false);

    cr_assert(mw_large_free(block));
    cr_assert_null(mw_large_heap_verify());
    mw_ranges_find(&mw_large_heap()->ranges, (uintptr_t)block)->is_free = false;
    cr_assert_str_eq(mw_large_heap_verify(), "apart");
}

Test(large_heap, random_calls_keep_the_data_and_the_invariants)
{
    struct {
        char *block;
        size_t size;
    } slots[32] = {0}, *slot;
    uint64_t random = 1;

    mw_large_start(0);
    for (int step = 0; step < 2000; step++) {
        size_t size = MW_SMALLEST_LARGE + next_random(&random) % (2 * MW_MIB);
        unsigned choice = next_random(&random) % 64;
        slot = &slots[next_random(&random) % MW_COUNT(slots)];
        char *block = slot->block, byte = (char)(1 + (slot - slots));

        if (!choice) {
            mw_large_release();
        } else if (!block) {
            block = mw_large_alloc(size, choice % 2);
            cr_assert(choice % 2 == 0 || (!block[0] && !block[size / 2] && !block[size - 1]));
            slot->block = memset(block, byte, slot->size = size);
        } else if (choice % 4) {
            cr_assert(holds(block, slot->size, byte) && mw_large_free(block));
            slot->block = NULL;
        } else if (mw_large_resize(block, size, false)) {
            cr_assert(holds(block, mw_min(size, slot->size), byte));
            memset(block, byte, slot->size = size);
        }
        cr_assert_null(mw_large_heap_verify(), "step %d", step);
    }
}
