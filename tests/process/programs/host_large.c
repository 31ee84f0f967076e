/* What the heap of large blocks promises: no page faults in a loop, and no memory beyond need. */
#include "host.h"

#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>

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

static void *page_in(char *block)
{
    return block + -(uintptr_t)block % (uintptr_t)getpagesize();
}

static char *inherited;

static void read_the_inherited_block(void)
{
    CHECK(holds(inherited, 40 * MiB, 2));
}

static void a_block_takes_its_protection_advice_and_locks_with_it(void)
{
    char *first = filled(malloc(40 * MiB), 40 * MiB, 1), *small = malloc(200 * KiB);

    OK(madvise(page_in(first), 39 * MiB, MADV_DONTFORK));
    OK(mprotect(page_in(first), 39 * MiB, PROT_READ));
    OK(mlock(page_in(small), 32 * KiB));
    free(first);
    free(small);
    EQUAL(proc_field("/proc/self/status", "VmLck:"), 0);
    inherited = filled(malloc(40 * MiB), 40 * MiB, 2);
    in_child(read_the_inherited_block);
}

static void what_is_not_touched_is_not_resident(void)
{
    size_t before = resident();

    for (int turn = 0; turn < 3; turn++)
        free(filled(malloc(200 * MiB), 200 * MiB, 1));
    CHECK(filled(malloc(200 * MiB), 1, 1));
    BELOW(resident(), before + 8 * MiB);
}

static void small_records(size_t bytes)
{
    void **chain = NULL, **record;

    for (size_t total = 0; total < bytes; total += KiB, chain = record)
        *(record = filled(malloc(KiB), KiB, 1)) = chain;
    for (; chain; chain = record) {
        record = *chain;
        free(chain);
    }
}

static void small_blocks_go_back_without_a_thread(void)
{
    size_t before = resident();

    small_records(200 * MiB);
    BELOW(resident(), before + 24 * MiB);
    EQUAL(thread_count(), 1);
}

static void each_kind_of_block_makes_way_for_the_other(void)
{
    size_t before = peak_resident();

    for (int turn = 0; turn < 3; turn++) {
        for (int step = 0; step < 3; step++)
            training_step();
        small_records(180 * MiB);
    }
    BELOW(peak_resident(), before + 240 * MiB);
}

static void a_loop_that_has_ended_gives_its_memory_back(void)
{
    size_t limit = resident() + 8 * MiB;

    for (int step = 0; step < 4; step++)
        training_step();
    for (int tenths = 0; tenths < 400 && (resident() >= limit || thread_count() > 1); tenths++)
        usleep(100000);
    BELOW(resident(), limit);
    EQUAL(thread_count(), 1);
}

static void nothing(void)
{
}

static void a_fork_finds_no_idle_pages_and_no_thread(void)
{
    size_t before = resident();

    for (int step = 0; step < 4; step++)
        training_step();
    in_child(nothing);
    BELOW(resident(), before + 8 * MiB);
    EQUAL(thread_count(), 1);
}

#define ALLOW(call) \
    BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##call, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)

static void confine(struct sock_filter *rules, size_t count)
{
    OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){count, rules}));
}

static void a_sandbox_sees_only_calls_for_memory(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        ALLOW(mmap),
        ALLOW(munmap),
        ALLOW(mremap),
        ALLOW(madvise),
        ALLOW(clock_gettime),
        ALLOW(exit_group),
        BPF_STMT(BPF_RET, SECCOMP_RET_TRAP)};

    confine(rules, COUNT(rules));
    for (int step = 0; step < 4; step++) {
        training_step();
        small_records(60 * MiB);
    }
    syscall(SYS_exit_group, 0);
}

static void scratch(size_t size)
{
    free(filled(malloc(size), 64, 1));
}

static void a_scratch_buffer_makes_no_system_call(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)), ALLOW(exit_group),
        BPF_STMT(BPF_RET, SECCOMP_RET_TRAP)};

    scratch(20 * MiB);
    scratch(20 * MiB);
    confine(rules, COUNT(rules));
    for (size_t call = 0; call < 10000; call++)
        scratch(40 * KiB + call * 2 * KiB);
    syscall(SYS_exit_group, 0);
}

static volatile sig_atomic_t interruptions;

static void interrupt(int number)
{
    (void)number;
    // NOLINTBEGIN(bugprone-signal-handler,cert-sig30-c): programs do this, and glibc bears it
    char *volatile block = realloc(malloc(MiB), 2 * MiB);
    *block = 1;
    free(block);
    if (fork() == 0)
        _exit(0);
    // NOLINTEND(bugprone-signal-handler,cert-sig30-c)
    wait(NULL);
    interruptions++;
}

static void a_signal_handler_may_allocate_and_fork(void)
{
    signal(SIGALRM, interrupt);
    for (int before = 0; before < 100; before++) {
        OK(setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 200}, NULL));
        while (interruptions == before)
            scratch(MiB);
    }
}

static void *free_much(void *unused)
{
    for (int step = 0; step < 3; step++)
        training_step();
    return unused;
}

static int wait_for_a_thread_that_frees(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)object, (void)size;
    join_thread(start_thread(free_much, unused));
    return 1;
}

static void free_needs_no_lock_of_the_loaders(void)
{
    dl_iterate_phdr(wait_for_a_thread_that_frees, NULL);
}

// NOLINTEND(clang-analyzer-unix.Malloc)

SCENARIOS(SCENARIO(a_steady_loop_stops_faulting), SCENARIO(a_growing_block_is_never_held_twice),
          SCENARIO(an_address_limit_may_be_set_later),
          SCENARIO(a_block_takes_its_protection_advice_and_locks_with_it),
          SCENARIO(what_is_not_touched_is_not_resident),
          SCENARIO(small_blocks_go_back_without_a_thread),
          SCENARIO(each_kind_of_block_makes_way_for_the_other),
          SCENARIO(a_loop_that_has_ended_gives_its_memory_back),
          SCENARIO(a_fork_finds_no_idle_pages_and_no_thread),
          SCENARIO(a_sandbox_sees_only_calls_for_memory),
          SCENARIO(a_scratch_buffer_makes_no_system_call),
          SCENARIO(a_signal_handler_may_allocate_and_fork),
          SCENARIO(free_needs_no_lock_of_the_loaders))
