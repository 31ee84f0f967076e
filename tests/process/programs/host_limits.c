/* Jobs that fit in a memory limit of 256 MiB, which the test sets. */
#include "host.h"

#include <sys/mman.h>

// NOLINTBEGIN(clang-analyzer-unix.Malloc)

static void small_job(void)
{
    use_the_heap();
}

/* Returns the bytes that could be had. */
static size_t exhaust_and_free(size_t size)
{
    void **chain = NULL, **block;
    size_t total = 0;
    for (; total < GiB && (block = malloc(size)); total += size) {
        *block = chain;
        chain = block;
    }
    EQUAL(errno, ENOMEM);
    for (; chain; chain = block) {
        block = *chain;
        free(chain);
    }
    return total;
}

static void running_out_is_survived(void)
{
    static const size_t sizes[] = {MiB, 1024, 16 * MiB, 64 * KiB};
    for (size_t i = 0; i < COUNT(sizes); i++)
        BELOW(160 * MiB, exhaust_and_free(sizes[i]));
    use_the_heap();
}

static void *hold_and_free(void *bytes)
{
    free(filled(malloc((size_t)bytes), (size_t)bytes, 1));
    return NULL;
}

/* No block fits in the hole that the one before it left. */
static void growing_blocks(void)
{
    for (size_t size = 20 * MiB; size <= 180 * MiB; size += 20 * MiB)
        hold_and_free((void *)size);
}

static void one_block_grown_by_realloc(void)
{
    void *block = NULL;
    for (size_t size = 10 * MiB; size <= 180 * MiB; size += 10 * MiB)
        block = filled(realloc(block, size), size, 1);
    free(block);
}

static void freed_memory_can_be_mapped(void)
{
    size_t size = 160 * MiB;
    hold_and_free((void *)size);
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED);
    filled(pages, size, 1);
}

static pthread_barrier_t all_started;
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

static void *take_a_turn(void *bytes)
{
    void *block = filled(malloc(1000), 1000, 1);
    pthread_barrier_wait(&all_started);
    pthread_mutex_lock(&turn);
    hold_and_free(bytes);
    pthread_mutex_unlock(&turn);
    pthread_barrier_wait(&all_started);
    free(block);
    return NULL;
}

static void run_threads(size_t count, size_t bytes)
{
    pthread_t threads[100];
    pthread_attr_t small_stack;
    OK(pthread_attr_init(&small_stack));
    OK(pthread_attr_setstacksize(&small_stack, 256 * KiB));
    OK(pthread_barrier_init(&all_started, NULL, count));
    for (size_t i = 0; i < count; i++)
        OK(pthread_create(&threads[i], &small_stack, take_a_turn, (void *)bytes));
    for (size_t i = 0; i < count; i++)
        join_thread(threads[i]);
}

static void many_threads(void)
{
    run_threads(100, 100 * KiB);
}

static void threads_take_turns_with_a_large_block(void)
{
    run_threads(8, 60 * MiB);
}

// NOLINTEND(clang-analyzer-unix.Malloc)

SCENARIOS(SCENARIO(small_job), SCENARIO(running_out_is_survived), SCENARIO(growing_blocks),
          SCENARIO(one_block_grown_by_realloc), SCENARIO(freed_memory_can_be_mapped),
          SCENARIO(many_threads), SCENARIO(threads_take_turns_with_a_large_block))
