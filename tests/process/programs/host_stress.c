/* host_stress SECONDS: threads allocate, resize, swap and free checked blocks, while threads come
 * and go and the process forks. Fails on a damaged block, or if resident memory keeps growing. */
#include "host.h"

#include <stdatomic.h>

// NOLINTBEGIN(clang-analyzer-unix.Malloc)

enum { THREADS = 4, SLOTS = 4096, STEPS_PER_THREAD = 20000, SAMPLES = 40 };

/* A block starts with its size, and every other byte holds a value derived from that. A thread
 * owns a block from taking it out of a slot until it puts it back. */
static _Atomic(size_t *) slots[SLOTS];
static atomic_bool stopping;
static atomic_ulong seeds, steps, forks;

static size_t random_size(uint64_t *seed)
{
    uint64_t kind = next_random(seed) % 4000;
    size_t most = kind == 0 ? 10 * MiB : kind < 40 ? 512 * KiB : kind < 800 ? 16 * KiB : 256;
    return sizeof(size_t) + next_random(seed) % most;
}

static size_t *stamped(size_t *block, size_t size)
{
    filled(block, size, size % 251);
    *block = size;
    return block;
}

static void verify(const size_t *block, size_t size, size_t kept)
{
    EQUAL(*block, size);
    CHECK(holds(block + 1, kept - sizeof *block, size % 251));
}

static size_t *allocate(uint64_t *seed)
{
    size_t size = random_size(seed), alignment = (size_t)16 << next_random(seed) % 9;
    void *block;
    switch (next_random(seed) % 8) {
    case 0:
        block = calloc(size, 1);
        CHECK(block && holds(block, size, 0));
        break;
    case 1:
        OK(posix_memalign(&block, alignment, size));
        EQUAL((uintptr_t)block % alignment, 0);
        break;
    default:
        block = malloc(size);
    }
    return stamped(block, size);
}

static void release(size_t *block)
{
    if (block) {
        CHECK(malloc_usable_size(block) >= *block);
        verify(block, *block, *block);
        free(block);
    }
}

static void step(uint64_t *seed)
{
    _Atomic(size_t *) *slot = &slots[next_random(seed) % SLOTS];
    size_t *block = atomic_exchange(slot, NULL);
    if (block && next_random(seed) % 4 == 0) {
        size_t old_size = *block, size = random_size(seed);
        block = realloc(block, size);
        CHECK(block);
        verify(block, old_size, old_size < size ? old_size : size);
        stamped(block, size);
    } else {
        release(block);
        block = allocate(seed);
    }
    release(atomic_exchange(slot, block));
}

static void *work(void *unused)
{
    uint64_t seed = ++seeds * 0x9e3779b97f4a7c15U;
    for (int i = 0; i < STEPS_PER_THREAD; i++)
        step(&seed);
    steps += STEPS_PER_THREAD;
    return unused;
}

static void *replace_workers(void *unused)
{
    while (!stopping)
        join_thread(start_thread(work, NULL));
    return unused;
}

static void release_all(void)
{
    for (size_t i = 0; i < SLOTS; i++)
        release(atomic_exchange(&slots[i], NULL));
}

static void work_in_child(void)
{
    work(NULL);
    release_all();
}

static void *fork_often(void *unused)
{
    for (; !stopping; forks++) {
        in_child(work_in_child);
        usleep(100000);
    }
    return unused;
}

static size_t mean_of_quarter(const size_t *samples, int quarter)
{
    size_t sum = 0;
    for (int i = 0; i < SAMPLES / 4; i++)
        sum += samples[quarter * SAMPLES / 4 + i];
    return sum / (SAMPLES / 4);
}

int main(int argc, char **argv)
{
    long seconds = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
    if (seconds < 1 || seconds > 86400) {
        fputs("usage: host_stress SECONDS\n", stderr);
        return 2;
    }
    pthread_t threads[THREADS + 1];
    for (int i = 0; i <= THREADS; i++)
        threads[i] = start_thread(i ? replace_workers : fork_often, NULL);
    size_t samples[SAMPLES];
    for (int i = 0; i < SAMPLES; i++) {
        usleep(seconds * 1000000 / SAMPLES);
        samples[i] = resident();
    }
    stopping = true;
    for (int i = 0; i <= THREADS; i++)
        join_thread(threads[i]);
    release_all();

    printf("%lu steps, %lu forks; mean MiB resident in each quarter:", +steps, +forks);
    for (int quarter = 0; quarter < 4; quarter++)
        printf(" %zu", mean_of_quarter(samples, quarter) / MiB);
    puts("");
    /* The first quarter is for caches to fill. */
    size_t settled = mean_of_quarter(samples, 1);
    BELOW(mean_of_quarter(samples, 3), settled + settled / 4 + 32 * MiB);
    return 0;
}

// NOLINTEND(clang-analyzer-unix.Malloc)
