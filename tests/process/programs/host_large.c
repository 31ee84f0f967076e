/* What the heap of large blocks promises: no page faults in a loop, and no memory beyond need. */
#include "host.h"

#include <sys/mman.h>
#include <sys/resource.h>

// NOLINTBEGIN(clang-analyzer-unix.Malloc)

static size_t page_faults(void)
{
    struct rusage usage;
    OK(getrusage(RUSAGE_SELF, &usage));
    return usage.ru_minflt;
}

static size_t peak_resident(void)
{
    return proc_field("/proc/self/status", "VmHWM:") * KiB;
}

static void training_step(void)
{
    void *tensors[12];
    for (size_t i = 0; i < COUNT(tensors); i++)
        tensors[i] = filled(malloc((i + 5) * 1500000), (i + 5) * 1500000, 1);
    for (size_t i = 0; i < COUNT(tensors); i++)
        free(tensors[i]);
}

static void a_steady_loop_stops_faulting(void)
{
    for (int step = 0; step < 3; step++)
        training_step();
    size_t before = page_faults();
    for (int step = 0; step < 5; step++)
        training_step();
    BELOW(page_faults(), before + 20);
}

static void a_growing_block_is_never_held_twice(void)
{
    size_t before = peak_resident();
    char *block = filled(malloc(100 * MiB), 60 * MiB, 7), *obstacle = malloc(MiB);
    block = realloc(block, 150 * MiB);
    CHECK(block && obstacle && holds(block, 60 * MiB, 7));
    BELOW(peak_resident(), before + 80 * MiB);
}

static void an_address_limit_may_be_set_later(void)
{
    training_step();
    OK(setrlimit(RLIMIT_AS, &(struct rlimit){400 * MiB, 400 * MiB}));
    training_step();
    CHECK(!malloc(500 * MiB));
    CHECK(mmap(NULL, 250 * MiB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
}

// NOLINTEND(clang-analyzer-unix.Malloc)

SCENARIOS(SCENARIO(a_steady_loop_stops_faulting), SCENARIO(a_growing_block_is_never_held_twice),
          SCENARIO(an_address_limit_may_be_set_later))
