#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include "rig.h"

#include <nvml.h>
#include <unistd.h>

Test(nvml, stays_up_until_each_user_has_shut_it_down)
{
    unsigned count;
    cr_assert_eq(nvmlDeviceGetCount_v2(&count), NVML_ERROR_UNINITIALIZED);
    cr_assert_eq(nvmlInit_v2(), NVML_SUCCESS);
    cr_assert_eq(nvmlInit_v2(), NVML_SUCCESS);
    cr_assert_eq(nvmlShutdown(), NVML_SUCCESS);
    cr_assert_eq(nvmlDeviceGetCount_v2(&count), NVML_SUCCESS);
    cr_assert_eq(nvmlShutdown(), NVML_SUCCESS);
    cr_assert_eq(nvmlShutdown(), NVML_ERROR_UNINITIALIZED);
}

Test(nvml, lists_the_holders_of_a_card_by_its_real_index)
{
    setenv("SIMGPU_DEVICES", "2", 1);
    setenv("CUDA_VISIBLE_DEVICES", "1", 1);
    setenv("SIMGPU_NVML_PID_OFFSET", "1000", 1);
    CUcontext context;
    CUdeviceptr block;
    cr_assert_eq(cuInit(0), CUDA_SUCCESS);
    cr_assert_eq(cuDevicePrimaryCtxRetain(&context, 0), CUDA_SUCCESS);
    cr_assert_eq(cuCtxSetCurrent(context), CUDA_SUCCESS);
    cr_assert_eq(cuMemAlloc(&block, 4 << 20), CUDA_SUCCESS);
    sim_neighbour_take(0, 6 << 20);

    nvmlDevice_t card, idle;
    nvmlMemory_t memory;
    nvmlProcessInfo_t process;
    unsigned count = 0;
    cr_assert_eq(nvmlInit_v2(), NVML_SUCCESS);
    cr_assert_eq(nvmlDeviceGetHandleByUUID("GPU-0", &card), NVML_ERROR_NOT_FOUND);
    cr_assert_eq(nvmlDeviceGetHandleByUUID("GPU-73696d75-6c61-7465-642d-677075000001", &card),
                 NVML_SUCCESS);
    cr_assert_eq(nvmlDeviceGetMemoryInfo(card, &memory), NVML_SUCCESS);
    cr_assert_eq(memory.used, 10 << 20);
    cr_assert_eq(nvmlDeviceGetComputeRunningProcesses_v3(card, &count, NULL),
                 NVML_ERROR_INSUFFICIENT_SIZE);
    cr_assert_eq(nvmlDeviceGetComputeRunningProcesses_v3(card, &count, &process), NVML_SUCCESS);
    cr_assert(process.pid == (unsigned)getpid() + 1000 && process.usedGpuMemory == 4 << 20);
    cr_assert_eq(nvmlDeviceGetGraphicsRunningProcesses_v2(card, &count, &process), NVML_SUCCESS);
    cr_assert_eq(process.usedGpuMemory, 6 << 20);

    cr_assert_eq(nvmlDeviceGetHandleByIndex_v2(0, &idle), NVML_SUCCESS);
    cr_assert_eq(nvmlDeviceGetComputeRunningProcesses_v2(idle, &count, &process), NVML_SUCCESS);
    cr_assert_eq(count, 0);
}

Test(nvml, a_mig_instance_has_its_own_name_and_mps_clients_their_own_list)
{
    setenv("SIMGPU_NVML_MIG", "1", 1);
    setenv("SIMGPU_NVML_MPS", "1", 1);
    CUcontext context;
    cr_assert_eq(cuInit(0), CUDA_SUCCESS);
    cr_assert_eq(cuDevicePrimaryCtxRetain(&context, 0), CUDA_SUCCESS);

    nvmlDevice_t device;
    nvmlProcessInfo_t process;
    unsigned count = 1;
    cr_assert_eq(nvmlInit_v2(), NVML_SUCCESS);
    cr_assert_eq(nvmlDeviceGetHandleByIndex_v2(0, &device), NVML_SUCCESS);
    cr_assert_eq(nvmlDeviceGetMemoryInfo(device, &(nvmlMemory_t){0}), NVML_ERROR_NO_PERMISSION);
    cr_assert_eq(nvmlDeviceGetHandleByUUID("GPU-73696d75-6c61-7465-642d-677075000000", &device),
                 NVML_ERROR_NOT_FOUND);
    cr_assert_eq(nvmlDeviceGetHandleByUUID("MIG-73696d75-6c61-7465-642d-677075000000", &device),
                 NVML_SUCCESS);
    cr_assert_eq(nvmlDeviceGetComputeRunningProcesses_v3(device, &count, &process), NVML_SUCCESS);
    cr_assert_neq(process.pid, (unsigned)getpid());
    cr_assert_eq(nvmlDeviceGetMPSComputeRunningProcesses_v3(device, &count, &process),
                 NVML_SUCCESS);
    cr_assert_eq(process.pid, (unsigned)getpid());
}
