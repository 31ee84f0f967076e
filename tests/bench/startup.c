/* startup COUNT PRELOAD COMMAND...: prints the median time and peak RSS of COUNT runs.
 * An empty PRELOAD means none. */
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MOST_RUNS = 1000 };

static double microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

static int compare(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double median(double *values, long count)
{
    qsort(values, count, sizeof *values, compare);
    return values[count / 2];
}

int main(int argc, char **argv)
{
    static double times[MOST_RUNS], peaks[MOST_RUNS];
    long count = argc > 3 ? strtol(argv[1], NULL, 10) : 0;
    if (count < 1 || count > MOST_RUNS)
        return 2;
    if (argv[2][0])
        setenv("LD_PRELOAD", argv[2], 1);

    posix_spawn_file_actions_t silence;
    posix_spawn_file_actions_init(&silence);
    posix_spawn_file_actions_addopen(&silence, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    for (long i = 0; i < count; i++) {
        struct rusage usage;
        pid_t child;
        int status;
        double start = microseconds();
        if (posix_spawnp(&child, argv[3], &silence, NULL, argv + 3, environ) != 0 ||
            wait4(child, &status, 0, &usage) != child || status != 0)
            return 1;
        times[i] = microseconds() - start;
        peaks[i] = usage.ru_maxrss;
    }
    printf("{\"us\": %.1f, \"peak_kib\": %.0f}\n", median(times, count), median(peaks, count));
    return 0;
}
