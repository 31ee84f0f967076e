/* Memory that another process or another GPU can reach. */
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rig.h"

/* The other side of `ipc`. Arguments: the size and the byte to expect. The handle is on stdin. */
CASE(ipc_importer)
{
    CUipcMemHandle handle;
    CUdeviceptr block;

    EXPECT(case_arguments[0] && case_arguments[1]);
    size_t size = strtoull(case_arguments[0], NULL, 10);
    uint8_t value = strtoul(case_arguments[1], NULL, 10);
    EXPECT(fread(&handle, sizeof handle, 1, stdin) == 1);
    OK(cuIpcOpenMemHandle(&block, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    EXPECT_BYTES(block, size, value);
    fill(NULL, block, size, ~value, AT_ONCE);
    OK(cuCtxSynchronize());
    OK(cuIpcCloseMemHandle(block));
}

static void run_importer(const CUipcMemHandle *handle, size_t size, uint8_t value)
{
    char size_text[24], value_text[8];
    char *command[] = {"driver_cases", "ipc_importer", size_text, value_text, NULL};
    posix_spawn_file_actions_t actions;
    int ends[2], status;
    pid_t child;

    snprintf(size_text, sizeof size_text, "%zu", size);
    snprintf(value_text, sizeof value_text, "%d", value);
    EXPECT(pipe(ends) == 0 && write(ends[1], handle, sizeof *handle) == sizeof *handle);
    close(ends[1]);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
    EXPECT(posix_spawn(&child, "/proc/self/exe", &actions, NULL, command, environ) == 0);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[0]);
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

/* Like PyTorch and NCCL, it sends the handle with no offset. */
CASE(ipc)
{
    static const size_t sizes[] = {64 * KIB, 4 * MIB, 4 * MIB};
    CUipcMemHandle handles[COUNT(sizes)];

    if (attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_MODE) != CU_COMPUTEMODE_DEFAULT)
        SKIP("the GPU's compute mode admits one process");
    for (size_t i = 0; i < COUNT(sizes); i++) {
        size_t size = sizes[i];
        uint8_t value = i + 1;
        CUdeviceptr neighbour = allocate(size);
        churn(size);
        CUdeviceptr block = allocate(size);
        fill(NULL, neighbour, size, 0x99, AT_ONCE);
        fill(NULL, block, size, value, AT_ONCE);
        OK(cuCtxSynchronize());

        memset(&handles[i], 0, sizeof *handles);
        CUresult exported = cuIpcGetMemHandle(&handles[i], block);
        if (exported == CUDA_ERROR_NOT_SUPPORTED)
            SKIP("the GPU has no legacy IPC");
        OK(exported);
        /* Importers cache mappings by the handle's bytes. */
        EXPECT(i == 0 || memcmp(&handles[i], &handles[i - 1], sizeof *handles) != 0);
        run_importer(&handles[i], size, value);
        EXPECT_BYTES(block, size, ~value);
        EXPECT_BYTES(neighbour, size, 0x99);
        OK(cuMemFree(neighbour));
        OK(cuMemFree(block));
    }
}

CUcontext enter_peer(void)
{
    int devices, reaches = 0;

    OK(cuDeviceGetCount(&devices));
    if (devices > 1)
        OK(cuDeviceCanAccessPeer(&reaches, 1, 0));
    if (!reaches)
        SKIP("needs two GPUs with peer access");
    CUcontext context = enter_device(1);
    OK(cuCtxEnablePeerAccess(primary, 0));
    return context;
}

/* Peer access covers the blocks that were cached before it was enabled. */
CASE(peer)
{
    churn(4 * MIB);
    CUcontext other = enter_peer();

    for (uint8_t value = 1; value <= 3; value++) {
        OK(cuCtxSetCurrent(primary));
        CUdeviceptr block = allocate(4 * MIB);
        OK(cuCtxSetCurrent(other));
        fill(NULL, block, 4 * MIB, value, BRIEFLY);
        OK(cuCtxSynchronize());
        EXPECT_BYTES(block, 4 * MIB, value);
        OK(cuMemFree(block));
    }
}
