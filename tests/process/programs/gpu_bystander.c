/* Programs whose descriptors, threads and signals memweir must leave as they are. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/inotify.h>
#include <sys/wait.h>
#include <unistd.h>

#include "gpu.h"

// NOLINTBEGIN(clang-analyzer-*fork)

static void be_refused(void)
{
    CUdeviceptr block;

    use_device(0);
    EQUAL(cuMemAlloc(&block, 2 * GiB), CUDA_ERROR_OUT_OF_MEMORY);
}

static int open_file(void)
{
    return open("file", O_WRONLY | O_CREAT, 0600);
}

static void number_reused(void)
{
    close(STDERR_FILENO);
    EQUAL(open_file(), STDERR_FILENO);
    be_refused();
}

static void redirected_by_dup2(void)
{
    dup2(open_file(), STDERR_FILENO);
    be_refused();
}

static void redirected_by_freopen(void)
{
    CHECK(freopen("file", "w", stderr));
    be_refused();
}

static void redirected_in_a_vfork_child(void)
{
    int file = open_file();

    if (vfork() == 0) {
        dup2(file, STDERR_FILENO);
        _exit(0);
    }
    wait(NULL);
    be_refused();
}

static void main_thread_leaves(void)
{
    be_refused();
    allocate(512 * MiB);
    pthread_exit(NULL);
}

static void leave(int number)
{
    (void)number;
    _exit(0);
}

/* The kernel sends the signal as the record's draft is made. */
static void exit_while_the_record_is_written(void)
{
    int watch = inotify_init();

    signal(SIGIO, leave);
    CHECK(inotify_add_watch(watch, getenv("MEMWEIR_RECORD"), IN_CREATE | IN_ONESHOT) >= 0);
    OK(fcntl(watch, F_SETOWN, getpid()));
    OK(fcntl(watch, F_SETFL, O_ASYNC));
    for (int i = 0; i < 64; i++) {
        static void *volatile block;
        block = malloc(64 * MiB);
        CHECK(block);
    }
    exit(1);
}

// NOLINTEND(clang-analyzer-*fork)

SCENARIOS(SCENARIO(number_reused), SCENARIO(redirected_by_dup2), SCENARIO(redirected_by_freopen),
          SCENARIO(redirected_in_a_vfork_child), SCENARIO(main_thread_leaves),
          SCENARIO(exit_while_the_record_is_written))
