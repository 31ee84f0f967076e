#include "host/heap/tuning.h"

#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/resource.h>

#include "base/objects.h"
#include "base/system.h"
#include "base/text.h"
#include "host/heap/addresses.h"
#include "host/heap/jemalloc.h"
#include "host/heap/large.h"
#include "host/heap/purger.h"
#include "host/heap/thread_cache.h"

/* For the case that jemalloc serves large blocks: keep them for the next step, not purge them. */
#define SETTINGS "oversize_threshold:0,lg_extent_max_active_fit:64"

/* Retained addresses and idle arenas would count against the limit. */
#define SETTINGS_UNDER_A_LIMIT SETTINGS ",retain:false"
#define SETTINGS_UNDER_A_TIGHT_LIMIT SETTINGS_UNDER_A_LIMIT ",narenas:1,dirty_decay_ms:0"

/* jemalloc maps about 10 MiB as it starts, and crashes later if it could not. */
#define LEAST_ROOM (32 * MW_MIB)

void _IO_list_lock(void);
void _IO_list_unlock(void);
void _IO_list_resetlock(void);

atomic_bool mw_jemalloc_serves_all;

static size_t soft_limit(int resource)
{
    struct rlimit limit;

    return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : SIZE_MAX;
}

/* A limit that counts mapped memory whether or not it is touched, or 0. */
static size_t address_limit(void)
{
    size_t limit = mw_min(soft_limit(RLIMIT_AS), soft_limit(RLIMIT_DATA));

    if (mw_proc_number("/proc/sys/vm/overcommit_memory", "") == 2)
        limit = mw_min(limit, mw_proc_number("/proc/meminfo", "CommitLimit:") * MW_KIB);
    return limit == SIZE_MAX ? 0 : limit;
}

void mw_tune_for_new_limit(void)
{
    MW_KEEP_ERRNO;
    size_t limit = mw_min(soft_limit(RLIMIT_AS), soft_limit(RLIMIT_DATA));

    if (limit == SIZE_MAX)
        return;
    mw_large_note_limit(limit);
    mw_addresses_release(true);
}

bool mw_allocator_has_room(void)
{
    if (soft_limit(RLIMIT_AS) == SIZE_MAX && soft_limit(RLIMIT_DATA) == SIZE_MAX)
        return true;
    void *trial = mw_map(LEAST_ROOM);
    mw_unmap(trial, LEAST_ROOM);
    return trial;
}

static bool has_own_settings(const struct mw_object *object, void *settings)
{
    const char *const *variable = mw_object_symbol(object, "malloc_conf");

    return variable && (*(const char **)settings = *variable);
}

static bool is_on(const char *option)
{
    bool value = false;

    mw_je_mallctl(option, &value, &(size_t){sizeof value}, NULL, 0);
    return value;
}

/* These options work only if jemalloc sees every call. */
static bool settings_allow_a_cache(void)
{
    const char *junk = "false";

    mw_je_mallctl("opt.junk", (void *)&junk, &(size_t){sizeof(void *)}, NULL, 0);
    return is_on("opt.tcache") && !is_on("opt.zero") && !is_on("opt.prof") &&
           strcmp(junk, "false") == 0;
}

/* memweir's cache does the work of jemalloc's, which no other thread could empty, and which crashes
 * a thread that starts when there is no memory. Behind it, an arena for each CPU is enough. */
static const char *without_tcache(const char *settings)
{
    static char joined[192];
    struct mw_text text = {0};
    cpu_set_t cpus;
    int count = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : CPU_SETSIZE;

    mw_text_add(&text, "tcache:false,narenas:%d,%s", count, settings);
    return memcpy(joined, text.chars, sizeof joined - 1);
}

void mw_tune_and_start(void)
{
    const char *users = mw_getenv("MALLOC_CONF"), *programs = NULL;
    size_t limit = address_limit();

    mw_object_find(has_own_settings, (void *)&programs, NULL);
    bool configured = programs || (users && *users);
    mw_jemalloc_serves_all = configured || mw_object_named("libjemalloc.so.2", NULL);
    mw_je_malloc_conf = programs         ? programs
                        : !limit         ? SETTINGS
                        : limit > MW_GIB ? SETTINGS_UNDER_A_LIMIT
                                         : SETTINGS_UNDER_A_TIGHT_LIMIT;
    if (!mw_jemalloc_serves_all)
        mw_je_malloc_conf = without_tcache(mw_je_malloc_conf);
    mw_large_start(limit);

    /* jemalloc starts here, so its fork handlers are the oldest and all others may allocate. */
    mw_je_nallocx(1, 0);
    /* Before the purger, which a fork must stop while the list of caches is still free. */
    if (!configured || settings_allow_a_cache())
        mw_thread_cache_start();
    /* A thread may allocate while it holds a stream, and fork wants the list of streams. So that
     * lock must come before the allocator's, as it does with glibc's malloc. */
    pthread_atfork(_IO_list_lock, _IO_list_unlock, _IO_list_resetlock);
    if (!configured)
        mw_upkeep_start(!limit);
    mw_purger_start();
}
