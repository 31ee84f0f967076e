/* The book of tensors, fed with made-up jobs. */
#include <criterion/criterion.h>

#include "base/system.h"
#include "tensors/census.h"
#include "tensors/forecast.h"

#define MIB(count) ((count)*MW_MIB)

enum { LAYERS = 4, BUILD_LINE = 1, MODEL_LINE, BACKWARD_LINE, STEP_LINE };

static struct mw_book book;
static uint64_t addresses, gradients[LAYERS];

static uint64_t no_time(void)
{
    return 0;
}

static uint64_t add(uint64_t size, enum mw_work work, uint32_t site, uint64_t signature)
{
    struct mw_birth birth = {work, 0, work == MW_FORWARD, site, site, 0, signature};

    mw_book_add(&book, ++addresses, size, birth, no_time);
    return addresses;
}

static void build(void)
{
    for (int i = 0; i < LAYERS; i++)
        add(MIB(10), MW_BUILDING, BUILD_LINE, 0);
}

static void forward(uint64_t size, uint64_t saved[LAYERS])
{
    for (uint64_t i = 0; i < LAYERS; i++)
        saved[i] = add(size, MW_FORWARD, MODEL_LINE, 1 + i);
}

/* The peak is at the start of the backward pass: five activations, and one gradient. */
static void step(uint64_t size)
{
    uint64_t saved[LAYERS];

    for (int i = 0; i < LAYERS; i++)
        mw_book_drop(&book, gradients[i], MW_ELSEWHERE);
    forward(size, saved);
    for (int i = LAYERS; i--;) {
        uint64_t temporary = add(size, MW_BACKWARD, BACKWARD_LINE, 0);
        gradients[i] = add(MIB(10), MW_BACKWARD, BACKWARD_LINE, 0);
        mw_book_drop(&book, saved[i], MW_BACKWARD);
        mw_book_drop(&book, temporary, MW_BACKWARD);
    }
    if (!book.steps.has_stepped)
        add(MIB(80), MW_STEPPING, STEP_LINE, 0);
    mw_book_drop(&book, add(MIB(5), MW_STEPPING, STEP_LINE, 0), MW_STEPPING);
}

Test(tensors, the_peak_is_split_by_what_each_tensor_turned_out_to_be)
{
    build();
    for (int i = 0; i < 3; i++)
        step(MIB(100));
    uint64_t expected[MW_CLASSES] = {MIB(40), MIB(10), MIB(80), MIB(500), 0};
    cr_assert_arr_eq(mw_sums_at_peak(&book, &book.sums), expected, sizeof expected);
    cr_assert_eq(book.steps.number, 3);
}

Test(tensors, a_temporary_of_the_optimizer_is_not_its_state)
{
    build();
    step(MIB(1));
    uint64_t expected[MW_CLASSES] = {MIB(40), MIB(40), MIB(80), 0, MIB(5)};
    cr_assert_arr_eq(mw_sums_at_peak(&book, &book.sums), expected, sizeof expected);
}

Test(tensors, a_forecast_counts_the_state_that_came_at_the_end_of_the_first_step)
{
    build();
    step(MIB(100));
    cr_assert_eq(mw_forecast_headroom(&book.steps, MIB(1130)), 0);
    step(MIB(1));
    /* 130 MiB is fixed and 500 MiB scales, less what the cache wastes. */
    uint64_t permille = mw_forecast_headroom(&book.steps, MIB(1130));
    cr_assert(permille > 1750 && permille < 2000, "%lu", permille);
}

static struct mw_failure refuse(uint64_t request, uint64_t room, uint64_t signature)
{
    struct mw_failure failure = {.tensors = {.request = request, .room = room}};
    struct mw_birth asker = {MW_FORWARD, 0, true, MODEL_LINE, MODEL_LINE, 0, signature};

    mw_census_failure(&book, &asker, &failure);
    mw_book_note_failure(&book, MW_FORWARD);
    return failure;
}

Test(tensors, no_batch_is_offered_where_the_floor_does_not_fit)
{
    build();
    step(MIB(1));
    add(MIB(1), MW_FORWARD, MODEL_LINE, 1);
    struct mw_tensor_facts facts = refuse(MIB(1), MIB(161), 2).tensors;
    cr_assert(facts.circumstances & MW_HAS_FORECAST);
    cr_assert_eq(facts.batch_permille, 0);
}

Test(tensors, a_step_that_goes_on_after_a_failure_leaves_no_leftovers)
{
    uint64_t saved[LAYERS];

    forward(MIB(10), saved);
    refuse(MIB(900), MIB(100), 5);
    for (uint64_t i = 0; i < 40; i++)
        add(MIB(1), MW_FORWARD, MODEL_LINE, 5 + i);
    forward(MIB(10), saved);
    cr_assert_eq(refuse(MIB(10), MIB(125), 5).tensors.leftover.bytes, 0);
    forward(MIB(1), saved);
    cr_assert_eq(refuse(MIB(10), MIB(125), 5).tensors.leftover.bytes, MIB(40));
}

Test(tensors, a_window_of_recent_results_is_no_growth)
{
    uint64_t window[3][LAYERS] = {0};

    for (int i = 0; i < 50; i++) {
        for (int layer = 0; layer < LAYERS; layer++)
            mw_book_drop(&book, window[i % 3][layer], MW_ELSEWHERE);
        forward(MIB(10), window[i % 3]);
    }
    cr_assert_eq(refuse(MIB(10), MIB(400), 5).growth, 0);
}

Test(tensors, the_sums_hold_under_random_events)
{
    uint64_t state = 1;

    for (int i = 0; i < 20000; i++) {
        state = state * UINT64_C(6364136223846793005) + 1;
        uint32_t bits = (uint32_t)(state >> 32);
        struct mw_birth birth = {.work = (bits >> 8) % 5, .site = bits % 7, .module = bits % 3};
        if (bits >> 31)
            mw_book_add(&book, 1 + (bits >> 12) % 200, 512 << (bits >> 20) % 16, birth, no_time);
        else
            mw_book_drop(&book, 1 + (bits >> 12) % 200, birth.work);
        cr_assert_null(mw_book_verify(&book), "%s, at event %d", mw_book_verify(&book), i);
    }
}

Test(tensors, ten_million_take_no_more_memory_than_the_live_ones_and_two_logs)
{
    uint64_t before = mw_proc_number("/proc/self/status", "VmData:") * MW_KIB;

    for (uint64_t i = 1; i <= 10000000; i++) {
        struct mw_birth birth = {.work = MW_FORWARD,
                                 .site = i % 1000,
                                 .module = i % 100003,
                                 .signature = 1 + i % 3000000};
        mw_book_add(&book, i, 512, birth, no_time);
        mw_book_drop(&book, i - 1000, MW_ELSEWHERE);
    }
    cr_assert_eq(book.tensors.count, 1000);
    cr_assert_lt(mw_proc_number("/proc/self/status", "VmData:") * MW_KIB - before, MIB(8));
}
