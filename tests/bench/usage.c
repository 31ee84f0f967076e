/* Usage: usage PRELOAD PROGRAM ARGUMENT...
 * Runs a program, then prints a line with its CPU seconds and its peak in KiB. A child's peak
 * starts from its parent's resident size, so the parent must be this small, and not Python. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static double seconds(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

int main(int argc, char **argv)
{
    struct rusage usage;
    int status;
    pid_t child = argc < 3 ? -1 : fork();

    if (child == 0) {
        setenv("LD_PRELOAD", argv[1], 1);
        execv(argv[2], argv + 2);
        perror(argv[2]);
        _exit(127);
    }
    if (child < 0 || wait4(child, &status, 0, &usage) != child)
        return 1;
    printf("\n%f %ld\n", seconds(usage.ru_utime) + seconds(usage.ru_stime), usage.ru_maxrss);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
