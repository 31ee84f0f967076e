/* A job reallocates its scratch buffer at each step, beside a process that takes all free memory.
 * The two take turns over pipes, so that the outcome does not depend on timing. */
#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STEPS = 200, SHOWN_STEPS = 4, MEGABYTE = 1000 * 1000 };

static void be_the_neighbour(int turns, int done)
{
    for (char turn; read(turns, &turn, 1) == 1;) {
        void *hoard;
        for (size_t size = (size_t)64 << 30; size >= 2 << 20; size /= 2)
            while (cudaMalloc(&hoard, size) == cudaSuccess)
                continue;
        if (write(done, &turn, 1) != 1)
            return;
    }
}

static int be_the_job(int turns, int done)
{
    srand(1);
    for (int step = 1; step <= STEPS; step++) {
        int megabytes = step == 1 ? 18 : 10 + rand() % 9;
        size_t size = (size_t)megabytes * MEGABYTE;
        void *scratch;
        char turn = 0;

        if (cudaMalloc(&scratch, size) != cudaSuccess) {
            printf("step %d: %d MB: out of memory\n", step, megabytes);
            return 1;
        }
        cudaMemsetAsync(scratch, step, 4096, NULL);
        cudaFree(scratch);
        if (step <= SHOWN_STEPS)
            printf("step %d: %d MB: ok\n", step, megabytes);

        if (write(turns, &turn, 1) != 1 || read(done, &turn, 1) != 1)
            return 2;
        if (step == 1)
            puts("the neighbour takes what is free");
    }
    printf("finished all %d steps\n", STEPS);
    return 0;
}

int main(int argc, char **argv)
{
    int turns[2], done[2];

    if (argc > 1) {
        be_the_neighbour(STDIN_FILENO, STDOUT_FILENO);
        return 0;
    }
    if (pipe(turns) || pipe(done))
        return 2;
    if (fork() == 0) {
        /* The neighbour is someone else's job, and does not run under memweir. */
        unsetenv("LD_PRELOAD");
        dup2(turns[0], STDIN_FILENO);
        dup2(done[1], STDOUT_FILENO);
        close(turns[1]);
        execl("/proc/self/exe", argv[0], "neighbour", NULL);
        return 2;
    }
    close(done[1]);
    int status = be_the_job(turns[1], done[0]);
    close(turns[1]);
    wait(NULL);
    return status;
}
