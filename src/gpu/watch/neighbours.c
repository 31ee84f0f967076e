#include "gpu/watch/neighbours.h"

#include <unistd.h>

#include "base/process.h"
#include "gpu/card/card.h"

static void list_largest(const struct mw_nvml_query *query, struct mw_failure *failure,
                         const struct mw_nvml_process *self)
{
    bool has_our_pids = !self || self->pid == (unsigned)getpid();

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
        if (has_our_pids && neighbour->pid)
            mw_read_name(neighbour->pid, neighbour->name, sizeof neighbour->name);
    }
}

void mw_neighbours_apply(const struct mw_nvml_query *query, struct mw_failure *failure)
{
    const struct mw_card *card = mw_card_find((int)failure->device);

    if (!card || query->asking || query->uuid != card->uuid)
        return;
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
    const struct mw_nvml_process *self = has_context ? mw_nvml_self(query, counted) : NULL;
    uint64_t others = 0;

    if (!query->has_processes || (has_context && !self))
        return;
    for (unsigned i = 0; i < query->count; i++)
        others += &query->processes[i] == self ? 0 : query->processes[i].bytes;
    list_largest(query, failure, self);

    /* What has gone since the failure was a neighbour's too: our own overhead does not shrink. */
    uint64_t rest = failure->overhead + failure->others;
    uint64_t most = failure->overhead + (self ? mw_excess(self->bytes, counted) : 0);
    failure->overhead = mw_min(mw_excess(rest, others), most);
    failure->others = rest - failure->overhead;
    failure->others_rise = mw_min(failure->others_rise, failure->others);
    failure->others_are_measured = true;
}
