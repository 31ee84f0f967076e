/* Mistakes for --guard to find, and programs that it must leave alone. */
#include <malloc.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "check.h"

#define NAMED static __attribute__((noinline))

static char *volatile kept;

NAMED char *make_block(size_t size)
{
    kept = malloc(size);
    return kept;
}

NAMED void drop_block(char *block)
{
    free(block);
    kept = NULL;
}

NAMED int touch(volatile char *at)
{
    return *at; // NOLINT(clang-analyzer-*): only the access matters
}

// NOLINTBEGIN(clang-analyzer-*): these are the mistakes
static void use_after_free(void)
{
    for (int i = 0; i < 3; i++) {
        char *block = memset(make_block(100), 7, 100);
        drop_block(block);
        EQUAL(touch(block), 7);
    }
}

static void use_after_free_for_a_while(void)
{
    for (int i = 0; i < 300000; i++) {
        char *block = make_block(100);
        drop_block(block);
        touch(block);
    }
}

static void overflow(void)
{
    touch(make_block(96) + 96);
}

static void overflow_by_one(void)
{
    char *block = make_block(99);

    block[99] = 0;
    drop_block(block);
}

static void late_double_free(void)
{
    char *block = make_block(100);

    drop_block(block);
    CHECK(make_block(100) != block);
    free(block);
}

static void null_pointer(void)
{
    touch(kept);
}
// NOLINTEND(clang-analyzer-*)

static void give_up(int number)
{
    CHECK(write(STDOUT_FILENO, "handled\n", 8) == 8);
    raise(number);
}

static void null_pointer_under_a_handler(void)
{
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = give_up, .sa_flags = SA_RESETHAND}, NULL);
    null_pointer();
}

static void open_page(int number, siginfo_t *information, void *context)
{
    sigset_t mask;

    (void)context;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    CHECK(sigismember(&mask, number) && sigismember(&mask, SIGUSR1) && !sigismember(&mask, SIGINT));
    OK(mprotect(information->si_addr, 1, PROT_READ));
}

static void faults_on_purpose(void)
{
    struct sigaction action = {.sa_sigaction = open_page, .sa_flags = SA_SIGINFO}, seen;

    sigaddset(&action.sa_mask, SIGUSR1);
    sigaction(SIGSEGV, &action, &seen);
    CHECK(seen.sa_handler == SIG_DFL);
    touch(mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    sigaction(SIGSEGV, NULL, &seen);
    CHECK(seen.sa_sigaction == open_page);
}

static void many_blocks_and_then_a_mistake(void)
{
    for (size_t i = 0; i < 100000; i++) {
        kept = memalign((size_t)16 << i % 5, i % 300);
        EQUAL((size_t)kept % ((size_t)16 << i % 5), 0);
        memset(kept, 1, malloc_usable_size(kept));
    }
    overflow();
}

SCENARIOS(SCENARIO(use_after_free), SCENARIO(use_after_free_for_a_while), SCENARIO(overflow),
          SCENARIO(overflow_by_one), SCENARIO(late_double_free), SCENARIO(null_pointer),
          SCENARIO(null_pointer_under_a_handler), SCENARIO(faults_on_purpose),
          SCENARIO(many_blocks_and_then_a_mistake))
