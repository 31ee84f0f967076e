#include "gpu/watch/neighbours.h"

#include <unistd.h>

#include "base/process.h"
#include "gpu/card/card.h"

/* In a container, NVML gives the host's. */
static bool has_our_pids(const struct mw_nvml_process *self)
{
    return !self || self->pid == (unsigned)getpid();
}

static void list_largest(const struct mw_nvml_query *query, struct mw_failure *failure,
                         const struct mw_nvml_process *self)
{
    for (int place = 0; place < MW_TOP_NEIGHBOURS; place++) {
        struct mw_neighbour *neighbour = &failure->neighbours[place];
        *neighbour = (struct mw_neighbour){0};
        for (unsigned i = 0; i < query->count; i++) {
            const struct mw_nvml_process *at = &query->processes[i];
            bool is_taken = at == self;
            for (int before = 0; before < place; before++)
                is_taken |= failure->neighbours[before].pid == at->pid;
            if (!is_taken && at->bytes > neighbour->bytes)
                *neighbour = (struct mw_neighbour){.pid = at->pid, .bytes = at->bytes};
        }
        if (has_our_pids(self) && neighbour->pid)
            mw_read_name(neighbour->pid, neighbour->name, sizeof neighbour->name);
    }
}

static void sort_out(const struct mw_nvml_query *query, struct mw_failure *failure,
                     const struct mw_nvml_process *self)
{
    for (unsigned i = 0; i < query->count; i++) {
        const struct mw_nvml_process *at = &query->processes[i];
        if (at == self || !at->bytes)
            continue;
        failure->neighbour_count++;
        if (!has_our_pids(self))
            continue;
        if (query->kin[i] == MW_OTHER_RANK) {
            failure->rank_count++;
            failure->rank_bytes += at->bytes;
        } else if (query->kin[i] == MW_WORKER) {
            failure->worker_count++;
            failure->worker_bytes += at->bytes;
        } else if (at->bytes > failure->stopped_bytes && mw_process_state(at->pid) == 'T') {
            failure->stopped_pid = at->pid;
            failure->stopped_bytes = at->bytes;
        }
    }
}

/* A full card has no room for a probe, and the program's retry may need the last of it. */
static const struct mw_nvml_process *find_self(const struct mw_nvml_query *query,
                                               const struct mw_card *card,
                                               const struct mw_failure *failure, uint64_t counted)
{
    unsigned pid = card->ceiling.own_pid;
    const struct mw_nvml_process *self = mw_nvml_listed(query, pid ? pid : (unsigned)getpid());

    if (pid || (self && self->bytes >= counted))
        return self;
    return mw_nvml_self(query, counted, counted + 2 * failure->overhead + failure->pool_idle);
}

void mw_neighbours_prepare(struct mw_nvml_query *query)
{
    static atomic_bool has_begun;
    int count;

    if (atomic_exchange(&has_begun, true) || MW_DRIVER(cuDeviceGetCount)(&count) != CUDA_SUCCESS)
        return;
    count = (int)mw_min((uint64_t)count, MW_MOST_DEVICES);
    for (int device = 0; device < count; device++)
        mw_read_uuid(device, query->visible[device]);
    query->visible_count = (unsigned)count;
}

void mw_neighbours_apply(const struct mw_nvml_query *query, struct mw_failure *failure)
{
    const struct mw_card *card = mw_card_find((int)failure->device);

    if (!card || query->asking || query->uuid != card->uuid)
        return;
    failure->idle_devices = query->idle_devices & ~(UINT64_C(1) << failure->device);
    /* With no context, the driver could not be asked. */
    bool has_context = failure->total;
    if (!has_context && query->has_memory) {
        failure->total = card->capacity;
        failure->available = query->memory.available;
        failure->others = mw_excess(failure->total, failure->available);
    }
    struct mw_usage now = mw_card_usage(card);
    uint64_t counted =
        mw_excess(now.live + now.cached, card->outside.managed) + mw_card_stock(card);
    const struct mw_nvml_process *self =
        has_context ? find_self(query, card, failure, counted) : NULL;
    uint64_t others = 0;

    if (!query->has_processes || (has_context && !self))
        return;
    for (unsigned i = 0; i < query->count; i++)
        others += &query->processes[i] == self ? 0 : query->processes[i].bytes;
    list_largest(query, failure, self);
    sort_out(query, failure, self);

    /* What has gone since the failure was a neighbour's too: our own overhead does not shrink. */
    uint64_t rest = failure->overhead + failure->others;
    uint64_t most = failure->overhead + (self ? mw_excess(self->bytes, counted) : 0);
    failure->overhead = mw_min(mw_excess(rest, others), most);
    failure->others = rest - failure->overhead;
    failure->others_rise = mw_min(failure->others_rise, failure->others);
    failure->graphs.bytes = mw_min(failure->graphs.bytes, failure->overhead);
    failure->others_are_measured = true;
}
