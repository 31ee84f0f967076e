/* NVML's view of the simulated cards. */
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sim.h"

enum { MOST_CARDS = 16, GRAPHICS_PID = 1, MPS_SERVER_PID = 2 };
enum list { COMPUTE, GRAPHICS, MPS };

/* The cards, and then a MIG instance for each. */
static char handles[2 * MOST_CARDS];
static atomic_int users;

static void hang_if_asked(const char *call)
{
    const char *name = getenv("SIMGPU_NVML_HANG");
    while (name && strcmp(name, call) == 0)
        pause();
}

#define ENTER(arguments_are_good)               \
    do {                                        \
        hang_if_asked(__func__);                \
        if (!users)                             \
            return NVML_ERROR_UNINITIALIZED;    \
        if (!(arguments_are_good))              \
            return NVML_ERROR_INVALID_ARGUMENT; \
    } while (0)

static bool is_on(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value == '1';
}

static int card_of(nvmlDevice_t device)
{
    uintptr_t at = (uintptr_t)device - (uintptr_t)handles;
    return at < sizeof handles && (int)at % MOST_CARDS < sim_card_count() ? (int)at % MOST_CARDS
                                                                          : -1;
}

static bool needs_privileges(nvmlDevice_t device)
{
    return is_on("SIMGPU_NVML_MIG") && (char *)device < handles + MOST_CARDS;
}

static unsigned shown_pid(unsigned pid)
{
    const char *text = getenv("SIMGPU_NVML_PID_OFFSET");
    if (!text)
        return pid;
    if (text[strspn(text, "0123456789")]) {
        fprintf(stderr, "simgpu: SIMGPU_NVML_PID_OFFSET: '%s' is not a number\n", text);
        _exit(2);
    }
    return pid + (unsigned)strtoul(text, NULL, 10);
}

nvmlReturn_t nvmlInit_v2(void)
{
    hang_if_asked(__func__);
    users++;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlShutdown(void)
{
    ENTER(true);
    users--;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count)
{
    ENTER(count);
    *count = (unsigned)sim_card_count();
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device)
{
    ENTER(device && index < (unsigned)sim_card_count());
    *device = (nvmlDevice_t)&handles[index];
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *device)
{
    ENTER(uuid && device);
    for (int card = 0; card < sim_card_count(); card++) {
        char own[NVML_DEVICE_UUID_V2_BUFFER_SIZE];
        /* The bytes that cuDeviceGetUuid_v2 gives. */
        bool is_instance = is_on("SIMGPU_NVML_MIG");
        snprintf(own, sizeof own, "%s-73696d75-6c61-7465-642d-6770750000%02x",
                 is_instance ? "MIG" : "GPU", card);
        if (strcmp(uuid, own) == 0) {
            *device = (nvmlDevice_t)&handles[card + (is_instance ? MOST_CARDS : 0)];
            return NVML_SUCCESS;
        }
    }
    return NVML_ERROR_NOT_FOUND;
}

/* "domain:bus:device.function", where the bus is the card's number plus one. */
nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char *id, nvmlDevice_t *device)
{
    ENTER(id && device && strchr(id, ':'));
    unsigned card = (unsigned)strtoul(strchr(id, ':') + 1, NULL, 16) - 1;
    return card < (unsigned)sim_card_count() ? nvmlDeviceGetHandleByIndex_v2(card, device)
                                             : NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion_v2(int *version)
{
    return cuDriverGetVersion(version) ? NVML_ERROR_INVALID_ARGUMENT : NVML_SUCCESS;
}

/* The cards have no NVLink. */
nvmlReturn_t nvmlDeviceGetNvLinkRemoteDeviceType(nvmlDevice_t device, unsigned link,
                                                 nvmlIntNvLinkDeviceType_t *type)
{
    ENTER(type && link < NVML_NVLINK_MAX_LINKS && card_of(device) >= 0);
    return NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetNvLinkRemotePciInfo_v2(nvmlDevice_t device, unsigned link,
                                                 nvmlPciInfo_t *pci)
{
    ENTER(pci && link < NVML_NVLINK_MAX_LINKS && card_of(device) >= 0);
    return NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory)
{
    ENTER(memory && card_of(device) >= 0);
    if (needs_privileges(device))
        return NVML_ERROR_NO_PERMISSION;
    struct sim_card card;
    sim_read_card(card_of(device), &card);
    uint64_t used = card.neighbour;
    for (unsigned i = 0; i < card.count; i++)
        used += card.users[i].bytes;
    *memory = (nvmlMemory_t){.total = card.total, .free = card.total - used, .used = used};
    return NVML_SUCCESS;
}

static nvmlReturn_t list(nvmlDevice_t device, enum list kind, unsigned *count,
                         nvmlProcessInfo_v2_t *processes)
{
    struct sim_card card;
    sim_read_card(card_of(device), &card);
    if (needs_privileges(device))
        return NVML_ERROR_NO_PERMISSION;
    if (kind == GRAPHICS) {
        card.count = card.neighbour != 0;
        card.users[0] = (struct sim_card_user){GRAPHICS_PID, card.neighbour};
    } else if ((kind == MPS) != is_on("SIMGPU_NVML_MPS")) {
        card.count = kind == COMPUTE;
        card.users[0] = (struct sim_card_user){MPS_SERVER_PID, 0};
    }
    unsigned room = *count;
    *count = card.count;
    if (room < card.count)
        return NVML_ERROR_INSUFFICIENT_SIZE;
    if (card.count && !processes)
        return NVML_ERROR_INVALID_ARGUMENT;
    for (unsigned i = 0; i < card.count; i++)
        processes[i] = (nvmlProcessInfo_v2_t){.pid = shown_pid(card.users[i].pid),
                                              .usedGpuMemory = card.users[i].bytes,
                                              .gpuInstanceId = UINT32_MAX,
                                              .computeInstanceId = UINT32_MAX};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses(nvmlDevice_t device, unsigned *count,
                                                  nvmlProcessInfo_v1_t *processes)
{
    nvmlProcessInfo_v2_t longer[sizeof((struct sim_card){0}.users) / sizeof(struct sim_card_user)];

    ENTER(count && card_of(device) >= 0);
    nvmlReturn_t status = list(device, COMPUTE, count, processes ? longer : NULL);
    for (unsigned i = 0; status == NVML_SUCCESS && processes && i < *count; i++)
        processes[i] = (nvmlProcessInfo_v1_t){longer[i].pid, longer[i].usedGpuMemory};
    return status;
}

#define LISTING(name, kind)                                                                  \
    nvmlReturn_t name(nvmlDevice_t device, unsigned *count, nvmlProcessInfo_v2_t *processes) \
    {                                                                                        \
        ENTER(count &&card_of(device) >= 0);                                                 \
        return list(device, kind, count, processes);                                         \
    }

LISTING(nvmlDeviceGetComputeRunningProcesses_v2, COMPUTE)
LISTING(nvmlDeviceGetComputeRunningProcesses_v3, COMPUTE)
LISTING(nvmlDeviceGetGraphicsRunningProcesses_v2, GRAPHICS)
LISTING(nvmlDeviceGetGraphicsRunningProcesses_v3, GRAPHICS)
LISTING(nvmlDeviceGetMPSComputeRunningProcesses_v2, MPS)
LISTING(nvmlDeviceGetMPSComputeRunningProcesses_v3, MPS)
