#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <pthread.h>
#include <signal.h>

#include "rig.h"

enum { BATCH = 24 };

static struct mw_cached taken[2 * BATCH];

static bool put_batch(unsigned size_class, size_t size, size_t first)
{
    struct mw_cached batch[BATCH];

    for (size_t i = 0; i < BATCH; i++)
        batch[i] = block_numbered(first + i);
    return mw_depot_put(size_class, size, batch, BATCH);
}

static void *put_from_a_thread(void *unused)
{
    (void)unused;
    return put_batch(CLASS, SIZE, 1000) ? taken : NULL;
}

static void put_from_another_thread(void)
{
    pthread_t thread;
    void *was_put;

    cr_assert_eq(pthread_create(&thread, NULL, put_from_a_thread, NULL), 0);
    cr_assert_eq(pthread_join(thread, &was_put), 0);
    cr_assert_not_null(was_put);
}

Test(depot, the_newest_blocks_of_the_class_come_back_first)
{
    cr_assert(put_batch(CLASS, SIZE, 0));
    cr_assert_eq(mw_depot_take(CLASS + 1, taken, BATCH, true), 0);
    cr_assert_eq(mw_depot_take(CLASS, taken, 1, false), 1);
    cr_assert_eq(number_of(taken[0].block), BATCH - 1);
    cr_assert_eq(mw_depot_take(CLASS, taken, MW_COUNT(taken), false), BATCH - 1);
}

Test(depot, a_shelf_refuses_a_whole_batch_that_would_take_it_past_256_kib)
{
    size_t held = 0;

    while (held < 1000 && put_batch(CLASS, SIZE, held))
        held += BATCH;
    cr_assert_eq(held, 256 * MW_KIB / SIZE / BATCH * BATCH);
    cr_assert_eq(mw_depot_drain(), held * SIZE);
}

Test(depot, a_thread_gets_its_own_blocks_first_and_others_only_if_it_asks)
{
    cr_assert(put_batch(CLASS, SIZE, 0));
    put_from_another_thread();
    cr_assert_eq(mw_depot_take(CLASS, taken, MW_COUNT(taken), true), BATCH);
    cr_assert_eq(number_of(taken[0].block), 0);
    cr_assert_eq(mw_depot_take(CLASS, taken, BATCH, false), 0);
    cr_assert_eq(mw_depot_take(CLASS, taken, BATCH, true), BATCH);
    cr_assert_eq(number_of(taken[0].block), 1000);
}

Test(depot, a_drain_frees_every_threads_blocks_at_their_own_size)
{
    size_t bytes = (size_t)BATCH * (SIZE + 16);

    cr_assert(put_batch(MW_CACHE_BINS - 1, 16, 0));
    put_from_another_thread();
    cr_assert_eq(mw_depot_drain(), bytes);
    cr_assert_eq(bytes_given_back, bytes);
    cr_assert_eq(mw_depot_drain(), 0);
}

Test(depot, the_walker_stops_at_a_live_block, .signal = SIGABRT, .init = cr_redirect_stderr)
{
    cr_assert(put_batch(CLASS, SIZE, 0));
    *block_numbered(3).mark = CLASS;
    mw_depot_take(CLASS, taken, BATCH, false);
}
