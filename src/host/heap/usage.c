#include "host/heap/usage.h"

#include "host/heap/jemalloc.h"
#include "host/heap/large.h"
#include "host/heap/thread_cache.h"
#include "host/heap/upkeep.h"

static void flush_own_caches(void)
{
    mw_thread_cache_flush();
    mw_je_command("thread.tcache.flush");
}

struct mw_mallinfo mw_host_mallinfo(void)
{
    MW_KEEP_ERRNO;
    struct mw_large_usage large = mw_large_usage();

    flush_own_caches();
    mw_je_refresh_statistics();
    size_t used = mw_je_statistic("stats.allocated") + large.live;
    size_t idle = mw_je_statistic("stats.arenas." MW_JE_ALL_ARENAS ".pdirty") *
                      mw_je_statistic("arenas.page") +
                  large.idle;
    size_t held = mw_max(mw_je_statistic("stats.active") + large.live + idle, used);
    return (struct mw_mallinfo){.arena = held,
                                .hblks = large.mappings,
                                .hblkhd = large.mapped,
                                .uordblks = used,
                                .fordblks = held - used,
                                .keepcost = idle};
}

void mw_host_trim(void)
{
    MW_KEEP_ERRNO;

    flush_own_caches();
    mw_upkeep_report();
    mw_upkeep_purge();
    mw_large_release(SIZE_MAX);
}
