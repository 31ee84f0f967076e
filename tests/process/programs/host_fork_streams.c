/* Forks while one thread allocates with a stream locked and another walks the list of streams. */
#include "host.h"

static void *allocate_with_a_stream_locked(void *stream)
{
    for (;;) {
        flockfile(stream);
        free(opaque(malloc(100 * KiB)));
        free(opaque(malloc(MiB)));
        funlockfile(stream);
        usleep(1);
    }
    return NULL;
}

static void *flush_all_streams(void *unused)
{
    while (fflush(NULL) == 0)
        usleep(1);
    return unused;
}

static void open_a_stream(void)
{
    OK(fclose(fopen("/dev/null", "w")));
}

int main(void)
{
    alarm(30);
    start_thread(allocate_with_a_stream_locked, fopen("/dev/null", "w"));
    start_thread(flush_all_streams, NULL);
    for (int i = 0; i < 500; i++)
        in_child(open_a_stream);
    _exit(0);
}
