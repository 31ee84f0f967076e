#include "gpu/neighbours.h"

#include <unistd.h>

#include "base/loader.h"
#include "base/process.h"
#include "base/system.h"
#include "record/own.h"

/* NVML's binary interface, since 11.1. */
struct nvml_memory {
    uint64_t total, available, used;
};
struct nvml_process {
    unsigned pid;
    uint64_t bytes; /* all ones where it is not known */
    unsigned instances[2];
};

enum { MOST_PROCESSES = 256 };

/* The query's thread owns `answer` while `asking` is set. */
static atomic_bool asking;
static struct {
    const struct mw_account *account;
    bool has_memory, has_processes;
    struct nvml_memory memory;
    unsigned count;
    struct nvml_process processes[2 * MOST_PROCESSES];
} answer;

static struct nvml_process *listed(unsigned pid)
{
    for (unsigned i = 0; i < answer.count; i++)
        if (answer.processes[i].pid == pid)
            return &answer.processes[i];
    return NULL;
}

static bool add_processes(void *library, void *card, const char *name, const char *older_name)
{
    static struct nvml_process found[MOST_PROCESSES];
    int (*list)(void *, unsigned *, struct nvml_process *) = mw_loader()->symbol(library, name);
    unsigned count = MOST_PROCESSES;

    if ((!list && !(list = mw_loader()->symbol(library, older_name))) || list(card, &count, found))
        return false;
    for (unsigned i = 0; i < count; i++) {
        if (found[i].bytes == UINT64_MAX)
            return false;
        if (!listed(found[i].pid))
            answer.processes[answer.count++] = found[i];
    }
    return true;
}

static void query(void *library)
{
    int (*find)(const char *, void **) = mw_loader()->symbol(library, "nvmlDeviceGetHandleByUUID");
    int (*measure)(void *, struct nvml_memory *) =
        mw_loader()->symbol(library, "nvmlDeviceGetMemoryInfo");
    void *card;

    if (!find || !measure || find(mw_own_record()->devices[answer.account->slot].uuid, &card))
        return;
    answer.has_memory = measure(card, &answer.memory) == 0;
    answer.has_processes = add_processes(library, card, "nvmlDeviceGetComputeRunningProcesses_v3",
                                         "nvmlDeviceGetComputeRunningProcesses_v2");
    add_processes(library, card, "nvmlDeviceGetGraphicsRunningProcesses_v3",
                  "nvmlDeviceGetGraphicsRunningProcesses_v2");
}

static void *run(void *unused)
{
    void *library = mw_loader()->open("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
    int (*start)(void) = library ? mw_loader()->symbol(library, "nvmlInit_v2") : NULL;
    int (*stop)(void) = library ? mw_loader()->symbol(library, "nvmlShutdown") : NULL;

    /* These two count their calls, so the program's own use of NVML goes on as it was. */
    if (start && stop && start() == 0) {
        query(library);
        stop();
    }
    asking = false;
    return unused;
}

void mw_neighbours_ask(const struct mw_account *account)
{
    if (atomic_exchange(&asking, true))
        return;
    answer.account = account;
    answer.has_memory = answer.has_processes = false;
    answer.count = 0;
    if (!mw_start_thread(run, "memweir-nvml"))
        asking = false;
}

bool mw_neighbours_are_awaited(void)
{
    return asking;
}

/* In a container NVML gives the host's pids. Ours is then the smallest that can hold our memory. */
static const struct nvml_process *likeliest_self(uint64_t own_bytes)
{
    const struct nvml_process *self = NULL;

    for (const struct nvml_process *at = answer.processes; at < answer.processes + answer.count;
         at++)
        if (at->bytes >= own_bytes && (!self || at->bytes < self->bytes))
            self = at;
    return self;
}

static void list_largest(struct mw_failure *failure, const struct nvml_process *self, bool named)
{
    for (int place = 0; place < MW_TOP_NEIGHBOURS; place++) {
        struct mw_neighbour *neighbour = &failure->neighbours[place];
        *neighbour = (struct mw_neighbour){0};
        for (unsigned i = 0; i < answer.count; i++) {
            const struct nvml_process *at = &answer.processes[i];
            bool is_taken = at == self;
            for (int before = 0; before < place; before++)
                is_taken |= failure->neighbours[before].pid == at->pid;
            if (!is_taken && at->bytes > neighbour->bytes)
                *neighbour = (struct mw_neighbour){.pid = at->pid, .bytes = at->bytes};
        }
        if (named && neighbour->pid)
            mw_read_name(neighbour->pid, neighbour->name, sizeof neighbour->name);
    }
}

void mw_neighbours_apply(struct mw_failure *failure)
{
    if (asking || !answer.account || (uint64_t)answer.account->device != failure->device)
        return;
    /* With no context, the driver could not be asked. */
    bool has_context = failure->total;
    if (!has_context && answer.has_memory) {
        failure->total = answer.account->capacity;
        failure->available = answer.memory.available;
        failure->others = mw_excess(failure->total, failure->available);
    }
    if (!answer.has_processes)
        return;

    struct mw_usage now = mw_account_usage(answer.account);
    uint64_t counted = mw_excess(now.live + now.cached, answer.account->managed), others = 0;
    const struct nvml_process *self = listed((unsigned)getpid());
    bool named = self || !has_context;
    if (!named && !(self = likeliest_self(counted)))
        return;
    for (unsigned i = 0; i < answer.count; i++)
        others += &answer.processes[i] == self ? 0 : answer.processes[i].bytes;
    list_largest(failure, self, named);

    /* What has gone since the failure was a neighbour's too: our own overhead does not shrink. */
    uint64_t rest = failure->overhead + failure->others;
    uint64_t most = failure->overhead + (self ? mw_excess(self->bytes, counted) : 0);
    failure->overhead = mw_min(mw_excess(rest, others), most);
    failure->others = rest - failure->overhead;
    failure->others_rise = mw_min(failure->others_rise, failure->others);
    failure->others_are_measured = true;
}
