#include "host/watch/holders.h"

#include <string.h>
#include <unistd.h>

#include "base/job.h"
#include "base/message.h"
#include "base/options.h"
#include "base/process.h"
#include "base/system.h"
#include "board/names.h"
#include "host/watch/lookout.h"
#include "host/watch/sampler.h"
#include "journal/own.h"

void mw_own_holders(enum mw_order_by order, struct mw_host_holder *holders, unsigned capacity)
{
    MW_KEEP_ERRNO;
    static struct mw_residence residence;
    const struct mw_board *board = mw_profile_board();

    memset(holders, 0, capacity * sizeof *holders);
    if (!board || !mw_lock_unless_stuck(&mw_names_lock))
        return;
    mw_measure_residence(0, board, &residence);
    mw_digest(0, board, &residence, order, holders, capacity);
    mw_unlock(&mw_names_lock);
}

void mw_identify_failure(struct mw_host_failure *failure)
{
    struct mw_process *process = &failure->process;

    *process = (struct mw_process){.pid = (uint64_t)getpid(), .rank = mw_rank()};
    mw_read_name(0, process->name, sizeof process->name);
    gethostname(process->host, sizeof process->host - 1);
    failure->ms = mw_elapsed_ms();
    failure->resident = mw_resident_bytes();
}

void mw_say_host_verdict(const struct mw_host_failure *failure)
{
    struct mw_text text = {0};

    mw_add_host_verdict(&text, failure);
    mw_say_always(&text);
}

void mw_own_holders_record(struct mw_record *record)
{
    struct mw_host_holder holders[MW_MOST_HOST_HOLDERS];
    uint32_t count = 0;

    mw_own_holders(MW_BY_PEAK, holders, MW_MOST_HOST_HOLDERS);
    while (count < MW_MOST_HOST_HOLDERS && holders[count].at_peak)
        count++;
    if (!mw_lock_unless_stuck(&mw_record_lock))
        return;
    memcpy(record->host_holders, holders, (record->host_holder_count = count) * sizeof *holders);
    mw_unlock(&mw_record_lock);
}

void mw_own_holders_describe_stats(struct mw_text *text)
{
    struct mw_host_holder holders[MW_SHOWN_HOST_HOLDERS];

    if (!mw_sampler_is_on) {
        mw_text_add(text, "  host watch off: %s\n",
                    mw_config.host_watch == MW_OFF ? "--host-watch=off"
                                                   : "it needs memweir's malloc");
        return;
    }
    mw_own_holders(MW_BY_PEAK, holders, MW_COUNT(holders));
    for (size_t i = 0; i < MW_COUNT(holders) && holders[i].at_peak >= MW_MIB; i++) {
        mw_text_add(text, "  at its peak, ");
        mw_add_host_holder(text, &holders[i], holders[i].at_peak);
        mw_text_add(text, "\n");
    }
    if (mw_lookout_obstacle())
        mw_text_add(text, "  a kill would get no verdict: %s\n", mw_lookout_obstacle());
}
