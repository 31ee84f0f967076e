/* Children fork before cuInit, and report by exit status: Criterion cannot see their asserts. */
#include "rig.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

TestSuite(processes, .timeout = 30);

static int status_of(pid_t child)
{
    int status;
    cr_assert_eq(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static bool child_starts(void)
{
    CUcontext context;
    return !cuInit(0) && !cuCtxCreate(&context, NULL, 0, 0);
}

Test(processes, a_killed_neighbours_memory_returns)
{
    char card[] = "/tmp/simgpu-card-XXXXXX";
    int ready[2];
    CUdeviceptr block;
    close(mkstemp(card));
    cr_assert_eq(pipe(ready), 0);
    setenv("SIMGPU_CARD", card, 1);
    setenv("SIMGPU_MEMORY", "64M", 1);
    pid_t child = fork();
    if (!child) {
        if (child_starts() && !cuMemAlloc(&block, 40 * MIB) && write(ready[1], "", 1) == 1)
            sleep(30);
        _exit(1);
    }
    close(ready[1]);
    char byte;
    cr_assert_eq(read(ready[0], &byte, 1), 1);
    start();
    CUresult crowded = cuMemAlloc(&block, 40 * MIB);
    kill(child, SIGKILL);
    status_of(child);
    unlink(card);
    FAILS(crowded, OUT_OF_MEMORY);
    allocate(64 * MIB);
}

Test(processes, an_importer_shares_the_bytes_of_the_whole_block)
{
    int channel[2];
    CUipcMemHandle handle;
    cr_assert_eq(pipe(channel), 0);
    pid_t child = fork();
    if (!child) {
        CUdeviceptr base;
        close(channel[1]);
        bool good = read(channel[0], &handle, sizeof handle) == sizeof handle && child_starts() &&
                    !cuIpcOpenMemHandle(&base, handle, 0) && peek(base) == 1 &&
                    !cuMemsetD8(base, 2, 1) && !cuCtxSynchronize() && !cuIpcCloseMemHandle(base);
        _exit(!good);
    }
    start();
    allocate(16);
    CUdeviceptr block = allocate(4096);
    fill(NULL, block, 1);
    sim_complete();
    OK(cuIpcGetMemHandle(&handle, block + 1024));
    cr_assert_eq(write(channel[1], &handle, sizeof handle), sizeof handle);
    cr_assert_eq(status_of(child), 0);
    cr_assert_eq(peek(block), 2);
    cr_assert_eq(sim_claim(block, 1), 1, "an exported block must not be handed out again");
}

Test(processes, a_child_of_fork_has_no_driver)
{
    start();
    CUdeviceptr block = allocate(1);
    pid_t child = fork();
    if (!child)
        _exit(cuMemFree(block));
    cr_assert_eq(status_of(child), CUDA_ERROR_NOT_INITIALIZED);
}

static void call_at_exit(void)
{
    _exit(cuCtxSynchronize());
}

Test(processes, a_late_exit_handler_finds_the_driver_gone)
{
    pid_t child = fork();
    if (!child)
        exit(atexit(call_at_exit) || !child_starts());
    cr_assert_eq(status_of(child), CUDA_ERROR_DEINITIALIZED);
}
