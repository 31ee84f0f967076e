/* Times malloc + free in one workload, with whichever allocator is preloaded. */
#include "timing.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BATCH = 4096, LIVE_BLOCKS = 4096, PARCEL = 256, PARCELS = 16 };

/* Writes to the block, as a program would. */
static inline void *allocate(size_t size)
{
    char *block = malloc(size);

    if (!block)
        abort();
    *(volatile char *)block = 1;
    return block;
}

static inline uint64_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return *state >> 24;
}

/* 3 in 4 are up to 128 bytes, 1 in 64 up to 32 KiB, and the rest up to 1 KiB. A table keeps
 * unpredictable branches out of the timed loop: they would make all allocators look alike. */
static uint16_t sizes[1024];

static void choose_sizes(void)
{
    uint64_t random = 1;

    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        unsigned limit = i % 64 == 0 ? 32768 : i % 4 == 0 ? 1024 : 128;

        sizes[i] = 8 + next_random(&random) % (limit - 7);
    }
}

static inline size_t size_for(uint64_t random)
{
    return sizes[random % (sizeof sizes / sizeof *sizes)];
}

static double time_pair(void (*batch)(void *), void *state, clockid_t clock)
{
    time_batches(batch, state, clock, WARM_UP_NS);
    return time_batches(batch, state, clock, TIMED_NS) / BATCH;
}

static pthread_t start_thread(void *(*body)(void *), void *argument)
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, body, argument) != 0)
        abort();
    return thread;
}

static void hot_batch(void *unused)
{
    (void)unused;
    for (int i = 0; i < BATCH; i++)
        free(allocate(64));
}

static double hot(void)
{
    return time_pair(hot_batch, NULL, ONE_THREAD);
}

struct working_set {
    uint64_t random;
    void *blocks[LIVE_BLOCKS];
};

static void mixed_batch(void *state)
{
    struct working_set *set = state;
    uint64_t random = set->random;

    for (int i = 0; i < BATCH; i++) {
        uint64_t choice = next_random(&random);
        void **slot = &set->blocks[choice % LIVE_BLOCKS];

        free(*slot);
        *slot = allocate(size_for(choice / LIVE_BLOCKS));
    }
    set->random = random;
}

static double time_working_set(clockid_t clock)
{
    struct working_set set = {.random = 2};

    for (size_t i = 0; i < LIVE_BLOCKS; i++)
        set.blocks[i] = allocate(size_for(i));
    double ns = time_pair(mixed_batch, &set, clock);
    for (size_t i = 0; i < LIVE_BLOCKS; i++)
        free(set.blocks[i]);
    return ns;
}

static double mixed(void)
{
    return time_working_set(ONE_THREAD);
}

/* More blocks than a thread's cache holds, as when a program builds a tree and drops it. */
static void bulk_batch(void *blocks)
{
    for (int i = 0; i < BATCH; i++)
        ((void **)blocks)[i] = allocate(size_for(i));
    for (int i = 0; i < BATCH; i++)
        free(((void **)blocks)[i]);
}

static double bulk(void)
{
    static void *blocks[BATCH];

    return time_pair(bulk_batch, blocks, ONE_THREAD);
}

static void *mixed_thread(void *ns)
{
    *(double *)ns = time_working_set(SEVERAL_THREADS);
    return NULL;
}

static double private_sets(void)
{
    double ns[2];
    pthread_t first = start_thread(mixed_thread, &ns[0]);
    pthread_t second = start_thread(mixed_thread, &ns[1]);

    pthread_join(first, NULL);
    pthread_join(second, NULL);
    return (ns[0] + ns[1]) / 2;
}

/* Blocks cross in parcels, so that the queue costs little beside the allocator. */
static struct {
    _Alignas(128) atomic_ulong sent;
    _Alignas(128) atomic_ulong freed;
    _Alignas(128) atomic_bool closed;
    _Alignas(128) void *parcels[PARCELS][PARCEL];
} queue;

static void produce_batch(void *random)
{
    for (int parcel = 0; parcel < BATCH / PARCEL; parcel++) {
        unsigned long sent = queue.sent;

        while (sent - queue.freed == PARCELS)
            sched_yield();
        for (int i = 0; i < PARCEL; i++)
            queue.parcels[sent % PARCELS][i] = allocate(size_for(next_random(random)));
        queue.sent = sent + 1;
    }
}

static void *consume(void *unused)
{
    for (unsigned long freed = 0;; queue.freed = ++freed) {
        while (queue.sent == freed) {
            if (queue.closed)
                return unused;
            sched_yield();
        }
        for (int i = 0; i < PARCEL; i++)
            free(queue.parcels[freed % PARCELS][i]);
    }
}

static double handoff(void)
{
    uint64_t random = 3;
    pthread_t consumer = start_thread(consume, NULL);
    double ns = time_pair(produce_batch, &random, SEVERAL_THREADS);

    queue.closed = true;
    pthread_join(consumer, NULL);
    return ns;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        double (*run)(void);
    } workloads[] = {{"hot", hot},
                     {"mixed", mixed},
                     {"bulk", bulk},
                     {"private", private_sets},
                     {"handoff", handoff}};
    Dl_info owner;

    if (!dladdr((void *)malloc, &owner))
        return 1;
    choose_sizes();
    for (size_t i = 0; argc == 2 && i < sizeof workloads / sizeof *workloads; i++) {
        if (strcmp(argv[1], workloads[i].name) == 0) {
            printf("{\"ns\": %f, \"malloc_from\": \"%s\"}\n", workloads[i].run(), owner.dli_fname);
            return 0;
        }
    }
    fputs("usage: host_pairs hot|mixed|bulk|private|handoff\n", stderr);
    return 2;
}
