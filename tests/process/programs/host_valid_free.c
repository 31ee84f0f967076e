/* Valid frees that a guard could take for bad ones. */
#include "host.h"

// NOLINTBEGIN(clang-analyzer-unix.Malloc)

static void *filled_with_word(size_t size, uintptr_t word)
{
    uintptr_t *block = filled(malloc(size + 32), size, 1);
    for (int i = 0; i < 4; i++)
        block[i] = word == 1 ? (uintptr_t)block : word;
    return opaque(block);
}

static void whatever_the_block_holds(void)
{
    CHECK_NO_GROWTH(free(filled(malloc(size), size, pass)));
    CHECK_NO_GROWTH(free(filled_with_word(size, 0)));
    CHECK_NO_GROWTH(free(filled_with_word(size, 1)));
    CHECK_NO_GROWTH(free(filled_with_word(size, UINTPTR_MAX)));
}

/* Whatever mark an allocator leaves in a freed block, a live block can come to hold it. */
static void a_block_that_holds_what_it_held_when_free(void)
{
    for (size_t size = 16; size < 30000; size += size / 2) {
        for (int pass = 0; pass < 100; pass++) {
            char mark[16], *block = malloc(size), *stale = opaque(block);
            free(block);
            memcpy(mark, stale, sizeof mark);
            free(opaque(memcpy(malloc(size), mark, sizeof mark)));
        }
    }
}

static void a_block_that_was_never_written(void)
{
    CHECK_NO_GROWTH(free(opaque(malloc(size))), free(filled(malloc(size), size, 1)));
}

/* Pages go from one size to another, so that what was a block's inside is now a block's start. */
static void after_pages_change_their_use(void)
{
    static void *blocks[8 * MiB / 48];
    static const size_t sizes[] = {48, MiB, 80, 20000, 4096, 3000, 4 * MiB, 112, 70000};
    for (size_t pass = 0; pass < 3 * COUNT(sizes); pass++) {
        size_t size = sizes[pass % COUNT(sizes)], count = 8 * MiB / size;
        for (size_t i = 0; i < count; i++)
            blocks[i] = filled(i % 3 || size < 1000 ? malloc(size) : memalign(8192, size), size, i);
        for (size_t i = 0; i < count; i++) {
            CHECK(holds(blocks[i], size, i));
            free(blocks[i]);
        }
        if (pass % 2)
            malloc_trim(0);
    }
}

static void after_realloc_in_both_directions(void)
{
    uint64_t seed = 1;
    void *blocks[16] = {0};
    for (int pass = 0; pass < 20000; pass++) {
        size_t i = next_random(&seed) % COUNT(blocks);
        size_t size = 1 + next_random(&seed) % ((size_t)2 << next_random(&seed) % 20);
        bool is_new = !blocks[i];
        blocks[i] = realloc(blocks[i], size);
        CHECK(blocks[i] && (is_new || holds(blocks[i], 1, i)));
        filled(blocks[i], 1, i);
    }
    for (size_t i = 0; i < COUNT(blocks); i++)
        free(blocks[i]);
}

static void after_a_failed_realloc(void)
{
    for (size_t size = 1; size < 20 * MiB; size *= 4) {
        void *block = malloc(size);
        CHECK(!realloc(opaque(block), opaque_size((size_t)1 << 60)));
        free(block);
    }
}

static void *inherited[64];

static void free_inherited(void)
{
    for (size_t i = 0; i < COUNT(inherited); i++)
        free(inherited[i]);
}

static void in_both_parent_and_child(void)
{
    for (size_t i = 0; i < COUNT(inherited); i++)
        inherited[i] = malloc((size_t)1 << i % 25);
    in_child(free_inherited);
    free_inherited();
}

/* Threads share any table of live blocks, so neighbouring blocks test its updates. */
static void *churn_neighbours(void *blocks)
{
    for (int pass = 0; pass < 2000000; pass++) {
        void **slot = (void **)blocks + 2 * (pass % 32);
        free(*slot);
        *slot = malloc(16);
    }
    return NULL;
}

static void while_another_thread_frees_the_neighbours(void)
{
    for (size_t i = 0; i < COUNT(inherited); i++)
        inherited[i] = malloc(16);
    pthread_t other = start_thread(churn_neighbours, inherited + 1);
    churn_neighbours(inherited);
    join_thread(other);
    free_inherited();
}

// NOLINTEND(clang-analyzer-unix.Malloc)

SCENARIOS(SCENARIO(whatever_the_block_holds), SCENARIO(a_block_that_holds_what_it_held_when_free),
          SCENARIO(a_block_that_was_never_written), SCENARIO(after_pages_change_their_use),
          SCENARIO(after_realloc_in_both_directions), SCENARIO(after_a_failed_realloc),
          SCENARIO(in_both_parent_and_child), SCENARIO(while_another_thread_frees_the_neighbours))
