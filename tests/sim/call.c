/* What every driver call goes through: the lock, counters, hooks, faults and the driver's life. */
#include "driver.h"

#include <sys/mman.h>

#include <pthread.h>

enum { MAX_NAMES = 1024, MAX_FAULTS = 32 };

struct counter {
    char name[64];
    uint64_t count;
    sim_hook hook;
    void *hook_data;
};

struct fault {
    const struct counter *counter;
    uint64_t remaining; /* 0: every call */
    CUresult code;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static bool configured, initialized, exiting;
bool forked_after_init;

static struct counter any_call, counters[MAX_NAMES];
static size_t counter_count;
static struct fault faults[MAX_FAULTS];
static size_t fault_count;
static uint64_t faults_fired;

__thread bool in_stream_callback;
static __thread bool in_hook;

static void after_fork(void)
{
    pthread_mutex_init(&lock, NULL);
    pthread_cond_init(&changed, NULL);
    forked_after_init = initialized;
    card_forget();
}

CUresult driver_lock(void)
{
    pthread_mutex_lock(&lock);
    if (!configured) {
        configured = true;
        config_read();
    }
    return CUDA_SUCCESS;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, after_fork);
}

void driver_unlock(const CUresult *scope)
{
    (void)scope;
    pthread_mutex_unlock(&lock);
}

void driver_sleep(void)
{
    statistics.blocked_threads++;
    pthread_cond_wait(&changed, &lock);
    statistics.blocked_threads--;
}

void driver_wake(void)
{
    if (statistics.blocked_threads)
        pthread_cond_broadcast(&changed);
}

/* Unlike a pthread_t, never repeated. */
uint64_t thread_id(void)
{
    static uint64_t last;
    static __thread uint64_t id;
    if (!id)
        id = ++last;
    return id;
}

static struct counter *counter_named(const char *name)
{
    if (!name || strcmp(name, "*") == 0)
        return &any_call;
    size_t length = strcspn(name, "_");
    if (length >= sizeof any_call.name || strncmp(name, "cu", 2) != 0)
        fatal("'%s' is not the name of a driver call", name);
    for (size_t i = 0; i < counter_count; i++)
        if (strncmp(counters[i].name, name, length) == 0 && !counters[i].name[length])
            return &counters[i];
    if (counter_count == MAX_NAMES)
        fatal("more than %d call names", MAX_NAMES);
    memcpy(counters[counter_count].name, name, length);
    return &counters[counter_count++];
}

static void run_hook(const struct counter *holder, const char *name)
{
    sim_hook hook = holder->hook;
    void *data = holder->hook_data;
    if (!hook || in_hook)
        return;
    in_hook = true;
    pthread_mutex_unlock(&lock);
    hook(name, data);
    pthread_mutex_lock(&lock);
    in_hook = false;
}

static CUresult due_fault(const struct counter *counter)
{
    CUresult code = CUDA_SUCCESS;
    size_t kept = 0;
    for (size_t i = 0; i < fault_count; i++) {
        struct fault fault = faults[i];
        bool matches = fault.counter == counter || fault.counter == &any_call;
        bool spent = matches && fault.remaining && --fault.remaining == 0;
        if (matches && !fault.remaining && !code)
            code = fault.code;
        if (!spent)
            faults[kept++] = fault;
    }
    fault_count = kept;
    faults_fired += code != CUDA_SUCCESS;
    return code;
}

CUresult call_enter(struct counter **site, const char *symbol, enum needs needs)
{
    driver_lock();
    if (!*site)
        *site = counter_named(symbol);
    struct counter *counter = *site;
    counter->count++;
    any_call.count++;
    run_hook(&any_call, counter->name);
    run_hook(counter, counter->name);
    TRY(due_fault(counter));
    if (config.latencies)
        latency_pay(counter->name);

    if (needs == NEEDS_NOTHING)
        return CUDA_SUCCESS;
    if (!initialized || forked_after_init)
        return CUDA_ERROR_NOT_INITIALIZED;
    if (exiting)
        return CUDA_ERROR_DEINITIALIZED;
    if (in_stream_callback)
        return CUDA_ERROR_NOT_PERMITTED;
    CUcontext current = NULL;
    return needs == NEEDS_CONTEXT ? context_resolve(&current) : CUDA_SUCCESS;
}

static void begin_exit(void)
{
    LOCKED;
    exiting = true;
}

CUresult cuInit(unsigned flags)
{
    ENTER(NEEDS_NOTHING);
    REQUIRE(flags == 0);
    if (forked_after_init)
        return CUDA_ERROR_NOT_INITIALIZED;
    if (exiting)
        return CUDA_ERROR_DEINITIALIZED;
    if (!config.device_count)
        return CUDA_ERROR_NO_DEVICE;
    if (!initialized && config.start_addresses &&
        mmap(NULL, config.start_addresses, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) ==
            MAP_FAILED)
        return CUDA_ERROR_OUT_OF_MEMORY;
    /* Exit handlers registered before this one, and all destructors, find the driver gone. */
    if (!initialized && atexit(begin_exit) != 0)
        return CUDA_ERROR_OUT_OF_MEMORY;
    initialized = true;
    return CUDA_SUCCESS;
}

void fault_arm(const char *name, uint64_t nth, CUresult code)
{
    if (fault_count == MAX_FAULTS)
        fatal("more than %d faults are armed", MAX_FAULTS);
    faults[fault_count++] = (struct fault){counter_named(name), nth, code};
}

void calls_reset(void)
{
    any_call.count = 0;
    for (size_t i = 0; i < counter_count; i++)
        counters[i].count = 0;
}

void calls_each(void (*visit)(const char *name, uint64_t count, void *data), void *data)
{
    for (size_t i = 0; i < counter_count; i++)
        if (counters[i].count)
            visit(counters[i].name, counters[i].count, data);
}

uint64_t sim_calls(const char *name)
{
    LOCKED;
    return counter_named(name)->count;
}

void sim_fail(const char *name, uint64_t nth, CUresult code)
{
    LOCKED;
    fault_arm(name, nth, code);
}

void sim_clear_faults(void)
{
    LOCKED;
    fault_count = 0;
}

uint64_t sim_faults_fired(void)
{
    LOCKED;
    return faults_fired;
}

void sim_on_call(const char *name, sim_hook hook, void *data)
{
    LOCKED;
    struct counter *counter = counter_named(name);
    counter->hook = hook;
    counter->hook_data = data;
}
