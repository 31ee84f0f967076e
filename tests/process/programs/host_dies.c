/* Takes memory until it is killed. Run it only under a limit: scripts/try-kernel does. */
#include <unistd.h>

#include "check.h"

static void *volatile kept;

static __attribute__((noinline)) void keep_a_block(void)
{
    kept = memset(malloc(256 * KiB), 1, 256 * KiB);
}

static void leak(void)
{
    for (;; usleep(1000))
        keep_a_block();
}

static __attribute__((noinline)) void take_too_much(void)
{
    kept = memset(malloc(200 * MiB), 1, 200 * MiB);
}

static void spike(void)
{
    take_too_much();
    pause();
}

SCENARIOS(SCENARIO(leak), SCENARIO(spike))
