#include "gpu/driver/nvml.h"

#include <unistd.h>

#include "base/compiler.h"
#include "base/loader.h"
#include "base/system.h"

const struct mw_nvml_process *mw_nvml_listed(const struct mw_nvml_query *query, unsigned pid)
{
    for (unsigned i = 0; i < query->count; i++)
        if (query->processes[i].pid == pid)
            return &query->processes[i];
    return NULL;
}

const struct mw_nvml_process *mw_nvml_self(const struct mw_nvml_query *query, uint64_t own_bytes)
{
    const struct mw_nvml_process *self = mw_nvml_listed(query, (unsigned)getpid());

    if (self)
        return self;
    for (unsigned i = 0; i < query->count; i++) {
        const struct mw_nvml_process *at = &query->processes[i];
        if (at->bytes >= own_bytes && (!self || at->bytes < self->bytes))
            self = at;
    }
    return self;
}

static void *function(void *library, const char *name)
{
    return library ? mw_loader()->symbol(library, name) : NULL;
}

static bool add_processes(struct mw_nvml_query *query, void *card, void *newer, void *older)
{
    int (*list)(void *, unsigned *, struct mw_nvml_process *) = newer ? newer : older;
    struct mw_nvml_process found[MW_MOST_NVML_PROCESSES];
    unsigned count = MW_COUNT(found);

    if (!list || list(card, &count, found))
        return false;
    for (unsigned i = 0; i < count; i++) {
        if (found[i].bytes == UINT64_MAX)
            return false;
        if (!mw_nvml_listed(query, found[i].pid))
            query->processes[query->count++] = found[i];
    }
    return true;
}

static void answer(struct mw_nvml_query *query, void *library)
{
    int (*find)(const char *, void **) = function(library, "nvmlDeviceGetHandleByUUID");
    int (*measure)(void *, struct mw_nvml_memory *) = function(library, "nvmlDeviceGetMemoryInfo");
    void *card;

    if (!find || !measure || find(query->uuid, &card))
        return;
    query->has_memory = measure(card, &query->memory) == 0;
    query->has_processes =
        add_processes(query, card, function(library, "nvmlDeviceGetComputeRunningProcesses_v3"),
                      function(library, "nvmlDeviceGetComputeRunningProcesses_v2"));
    add_processes(query, card, function(library, "nvmlDeviceGetGraphicsRunningProcesses_v3"),
                  function(library, "nvmlDeviceGetGraphicsRunningProcesses_v2"));
    for (unsigned i = 0; i < query->count && query->visible_count; i++)
        query->kin[i] = (uint8_t)mw_kin_of(query->processes[i].pid);
    /* Even an unused card has some memory set aside for the driver. */
    for (unsigned i = 0; i < query->visible_count; i++) {
        struct mw_nvml_memory memory;
        if (!find(query->visible[i], &card) && !measure(card, &memory) &&
            memory.used < memory.total / 16)
            query->idle_devices |= UINT64_C(1) << i;
    }
}

static void *run(void *data)
{
    struct mw_nvml_query *query = data;
    void *library = mw_loader()->open("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
    int (*start)(void) = function(library, "nvmlInit_v2");
    int (*stop)(void) = function(library, "nvmlShutdown");

    /* These two count their calls, so the program's own use of NVML goes on as it was. */
    if (start && stop && start() == 0) {
        answer(query, library);
        stop();
    }
    query->asking = false;
    return NULL;
}

void mw_nvml_ask(struct mw_nvml_query *query, const char *uuid)
{
    if (atomic_exchange(&query->asking, true))
        return;
    query->uuid = uuid;
    query->has_memory = query->has_processes = false;
    query->idle_devices = query->count = 0;
    if (!mw_start_thread(run, query, "memweir-nvml"))
        query->asking = false;
}

bool mw_nvml_await(const struct mw_nvml_query *query, uint64_t ms)
{
    uint64_t deadline = mw_milliseconds() + ms;

    while (query->asking && mw_milliseconds() < deadline)
        mw_sleep_microseconds(1000);
    return !query->asking;
}
