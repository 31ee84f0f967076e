/* Limits that the program sets itself, under which memweir's unused addresses must not count. */
#include <linux/capability.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "check.h"

// NOLINTBEGIN(clang-analyzer-unix.Malloc)

static const struct rlimit limit = {400 * MiB, 400 * MiB};

static void fill_and_empty(void)
{
    static void *rows[60000];

    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
        CHECK(rows[i] = malloc(4000));
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
        free(rows[i]);
}

static void map_after_a_limit(void)
{
    fill_and_empty();
    OK(setrlimit(RLIMIT_AS, &limit));
    CHECK(mmap(NULL, 240 * MiB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
}

static void map_under_a_limit(void)
{
    OK(prlimit(0, RLIMIT_AS, &limit, NULL));
    fill_and_empty();
    CHECK(mmap(NULL, 240 * MiB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
}

static void allocate_under_an_unseen_limit(void)
{
    OK(syscall(SYS_prlimit64, 0, RLIMIT_AS, &limit, NULL));
    fill_and_empty();
    CHECK(malloc(240 * MiB));
}

static void *allocate_and_stay(void *barrier)
{
    CHECK(malloc(100));
    pthread_barrier_wait(barrier);
    return NULL;
}

static void allocate_on_small_threads(void)
{
    enum { THREADS = 6 };
    static pthread_barrier_t barrier;
    pthread_attr_t small;
    pthread_t thread;

    OK(pthread_barrier_init(&barrier, NULL, THREADS + 1));
    OK(pthread_attr_init(&small));
    OK(pthread_attr_setstacksize(&small, 128 * KiB));
    for (int i = 0; i < THREADS; i++)
        OK(pthread_create(&thread, &small, allocate_and_stay, &barrier));
    pthread_barrier_wait(&barrier);
}

static void lock_all_in_8_mib(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct none[2] = {0};
    char *early = malloc(100);

    if (setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){8 * MiB, 8 * MiB}) != 0)
        return;
    OK(syscall(SYS_capset, &header, none));
    *early = 1;
    OK(mlockall(MCL_CURRENT | MCL_FUTURE));
    for (int i = 0; i < 200; i++) {
        char *late = malloc(1000), *block = i ? late : early;
        CHECK(late);
        /* The kernel refuses this for a locked page. */
        CHECK(msync(block - (size_t)block % (size_t)getpagesize(), 1, MS_INVALIDATE) != 0);
    }
    allocate_on_small_threads();
}

// NOLINTEND(clang-analyzer-unix.Malloc)

SCENARIOS(SCENARIO(map_after_a_limit), SCENARIO(map_under_a_limit),
          SCENARIO(allocate_under_an_unseen_limit), SCENARIO(lock_all_in_8_mib))
