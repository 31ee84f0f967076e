#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"

extern void *__libc_stack_end;

/* System calls are made directly: another preload's open() or mmap() may allocate. */

/* The kernel orders one thread's munmap before another's mmap of the same pages. ThreadSanitizer
 * sees neither call, so this tells it. */
static atomic_uint unmappings;

void *mw_map_for_program(void *hint, size_t size, int flags)
{
    MW_KEEP_ERRNO;
    void *pages = (void *)syscall(SYS_mmap, hint, size, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0L);

    (void)atomic_load(&unmappings);
    return pages == MAP_FAILED ? NULL : pages;
}

atomic_bool mw_new_mappings_are_locked;

/* A mapping that has been unlocked grows without being filled or counted. */
static void *map_unlocked(size_t size)
{
    MW_KEEP_ERRNO;
    void *seed = mw_map_for_program(NULL, 1, MAP_NORESERVE);

    if (!seed)
        return NULL;
    syscall(SYS_munlock, seed, 1L);
    void *pages = (void *)syscall(SYS_mremap, seed, 1L, size, (long)MREMAP_MAYMOVE);
    if (pages != MAP_FAILED)
        return pages;
    mw_unmap(seed, 1);
    return NULL;
}

void *mw_map(size_t size)
{
    void *pages = mw_new_mappings_are_locked ? map_unlocked(size)
                                             : mw_map_for_program(NULL, size, MAP_NORESERVE);

    /* These tables are sparse, and a huge page would make all of one resident. */
    if (pages)
        mw_advise(pages, size, MADV_NOHUGEPAGE);
    return pages;
}

bool mw_unmap(void *pages, size_t size)
{
    MW_KEEP_ERRNO;

    unmappings++;
    return pages && syscall(SYS_munmap, pages, size) == 0;
}

bool mw_advise(void *pages, size_t size, int advice)
{
    MW_KEEP_ERRNO;

    return syscall(SYS_madvise, pages, size, advice) == 0;
}

/* The kernel reads the new mask before it rejects the operation. Sandboxes allow this call. */
bool mw_is_readable(const void *address)
{
    MW_KEEP_ERRNO;
    uintptr_t word = (uintptr_t)address & -sizeof(uint64_t);

    return word && syscall(SYS_rt_sigprocmask, -1, word, NULL, sizeof(uint64_t)) != 0 &&
           errno == EINVAL;
}

int mw_read_clock(clockid_t clock, struct timespec *now)
{
    /* libc's constructor sets the name last. `environ` is no sign: libpthread may set it. */
    if (program_invocation_name && *program_invocation_name)
        return clock_gettime(clock, now);
    return (int)syscall(SYS_clock_gettime, clock, now);
}

uint64_t mw_milliseconds(void)
{
    struct timespec now;

    mw_read_clock(CLOCK_MONOTONIC_COARSE, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

uint64_t mw_microseconds(void)
{
    struct timespec now;

    mw_read_clock(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

void mw_sleep_microseconds(uint64_t microseconds)
{
    int saved = errno;
    struct timespec span = {(time_t)(microseconds / 1000000),
                            (long)(microseconds % 1000000) * 1000};

    /* A filter that allows glibc's malloc allows futex, but perhaps not nanosleep. */
    syscall(SYS_futex, &(int){0}, FUTEX_WAIT_PRIVATE, 0, &span, NULL, 0);
    errno = saved;
}

const char *mw_getenv(const char *name)
{
    size_t length = strlen(name);
    char **entry = environ;
    static atomic_bool libc_started;

    if (entry) {
        atomic_store_explicit(&libc_started, true, memory_order_relaxed);
    } else if (!libc_started) {
        /* The kernel's start-up block: argc, the arguments, NULL, the environment. */
        long *block = __libc_stack_end;
        entry = (char **)(block + 1 + block[0] + 1);
    }
    for (; entry && *entry; entry++)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return *entry + length + 1;
    return NULL;
}

bool mw_read_file(const char *path, char *text, size_t capacity)
{
    int saved = errno;
    long file = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    size_t length = 0;

    if (file >= 0) {
        long got;
        while ((got = syscall(SYS_read, file, text + length, capacity - 1 - length)) > 0)
            length += (size_t)got;
        syscall(SYS_close, file);
    }
    text[length] = '\0';
    errno = saved;
    return file >= 0;
}

bool mw_may_write_file_of(uint64_t length)
{
    MW_KEEP_ERRNO;
    struct rlimit limit;

    return getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur >= length;
}

int mw_spare_descriptor(int file)
{
    MW_KEEP_ERRNO;

    return (int)syscall(SYS_fcntl, file, F_DUPFD_CLOEXEC, MW_FIRST_SPARE);
}

uint64_t mw_proc_number(const char *path, const char *label)
{
    char text[4096] = "\n";

    mw_read_file(path, text + 1, sizeof text - 1);
    const char *at = strstr(text + 1, label);
    while (at && at[-1] != '\n')
        at = strstr(at + 1, label);
    return at ? mw_number_at(at + strlen(label)) : 0;
}

uint64_t mw_resident_bytes(void)
{
    char text[128];

    mw_read_file("/proc/self/statm", text, sizeof text);
    return mw_number_at(text + strcspn(text, " ")) * (uint64_t)getpagesize();
}

atomic_bool mw_started_under_a_filter, mw_has_own_filter;

__typeof__(pthread_create) *mw_create_thread = pthread_create;

/* A thread counts only while the kernel surely counts it too. Neither number ever falls. */
static atomic_uint threads_begun, threads_ended;

struct errand {
    void *(*run)(void *);
    void *argument;
    const char *name;
};

static void *run_counted(void *page)
{
    struct errand errand = *(struct errand *)page;

    mw_unmap(page, sizeof errand);
    threads_begun++;
    pthread_setname_np(pthread_self(), errand.name); /* to name another, it would open a file */
    errand.run(errand.argument);
    threads_ended++;
    return NULL;
}

void mw_threads_after_fork(void)
{
    threads_ended = threads_begun;
}

bool mw_program_has_ended(void)
{
    char start[256];

    mw_read_file("/proc/self/status", start, sizeof start);
    if (!strstr(start, "\nState:\tZ"))
        return false;
    unsigned ended = threads_ended, own = threads_begun - ended;
    /* The main thread stays in the kernel's count, as a zombie. */
    return mw_proc_number("/proc/self/status", "Threads:") == own + 1 && ended == threads_ended;
}

bool mw_start_thread(void *(*run)(void *), void *argument, const char *name)
{
    int saved = errno;
    sigset_t all, before;
    pthread_t thread;
    struct errand *errand = mw_map(sizeof *errand);

    if (!errand)
        return false;
    *errand = (struct errand){run, argument, name};
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = mw_create_thread(&thread, NULL, run_counted, errand) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started)
        pthread_detach(thread);
    else
        mw_unmap(errand, sizeof *errand);
    errno = saved;
    return started;
}
