/* The control API of sim.h, violations, and the report at exit. */
#include "driver.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

struct statistics statistics;
bool work_flags[SIM_FLAGS];
static char last_violation[256];

void violation(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(last_violation, sizeof last_violation, format, arguments);
    va_end(arguments);
    statistics.violations++;
    fprintf(stderr, "simgpu: violation: %s\n", last_violation);
    if (!config.count_violations)
        abort();
}

int sim_claim(CUdeviceptr ptr, size_t size)
{
    LOCKED;
    if (!size)
        return 0;
    const struct block *block = block_find(ptr);
    CUstream stream;
    if (!block || !block_covers(block, ptr, size))
        violation("%zu bytes at %#llx were handed out, but are not allocated", size, ptr);
    else if (work_pending_on(ptr, size, context_top(), &stream))
        violation("%zu bytes at %#llx were reused while work on them is pending in stream "
                  "%" PRIu64 " of device %d",
                  size, ptr, stream->id, stream->context->device);
    else if (block->exported && block->kind == BLOCK_DEVICE)
        violation("%zu bytes at %#llx were reused after they were exported", size, ptr);
    else
        return 0;
    return 1;
}

void sim_set_flag(unsigned flag, int value)
{
    LOCKED;
    if (!flag || flag >= SIM_FLAGS)
        fatal("flag %u is not from 1 to %d", flag, SIM_FLAGS - 1);
    work_flags[flag] = value;
    driver_wake();
}

void sim_complete(void)
{
    LOCKED;
    struct marker all = {0};
    mark_context(&all, NULL);
    work_advance(&all);
}

void sim_count_violations(int enable)
{
    LOCKED;
    config.count_violations = enable;
}

const char *sim_last_violation(void)
{
    return last_violation;
}

static int known(int device)
{
    if (device_check(device))
        fatal("there is no device %d", device);
    return device;
}

#define READING(name, parameters, value) \
    uint64_t name parameters             \
    {                                    \
        LOCKED;                          \
        return value;                    \
    }

READING(sim_pending, (void), statistics.pending)
READING(sim_violations, (void), statistics.violations)
READING(sim_host_allocations, (void), statistics.host_allocations)
READING(sim_waits, (void), statistics.waits)
READING(sim_blocking_waits, (void), statistics.blocking_waits)
READING(sim_blocked_threads, (void), statistics.blocked_threads)
READING(sim_used, (int device), devices[known(device)].used)
READING(sim_peak, (int device), devices[known(device)].peak)
READING(sim_allocations, (int device), devices[known(device)].allocations)
READING(sim_neighbour_take, (int device, size_t bytes), card_neighbour_take(known(device), bytes))
READING(sim_neighbour_give, (int device, size_t bytes), card_neighbour_give(known(device), bytes))

void sim_reset_counters(void)
{
    LOCKED;
    calls_reset();
    statistics.waits = statistics.blocking_waits = 0;
    for (int i = 0; i < config.device_count; i++)
        devices[i].peak = devices[i].used;
}

void sim_raise_sticky(CUcontext context, CUresult code)
{
    LOCKED;
    context = context ? context : context_top();
    if (!context)
        fatal("sim_raise_sticky needs a context");
    devices[context->device].sticky = code;
}

void sim_set_switch(const char *name, int value)
{
    LOCKED;
    config_set_switch(name, value);
}

struct report {
    FILE *file;
    uint64_t total;
};

static void report_call(const char *name, uint64_t count, void *data)
{
    struct report *report = data;
    fprintf(report->file, "%s\"%s\": %" PRIu64, report->total ? ", " : "", name, count);
    report->total += count;
}

/* A destructor, so that calls from exit handlers are counted. */
__attribute__((destructor)) static void write_report(void)
{
    LOCKED;
    const char *name = config.report_file;
    if (!name || forked_after_init)
        return;
    char path[PATH_MAX];
    const char *pid = strstr(name, "%p");
    if (pid) {
        snprintf(path, sizeof path, "%.*s%d%s", (int)(pid - name), name, getpid(), pid + 2);
        name = path;
    }
    struct report report = {.file = fopen(name, "we")};
    if (!report.file) {
        fprintf(stderr, "simgpu: SIMGPU_REPORT: cannot write %s: %s\n", name, strerror(errno));
        return;
    }
    fputs("{\"calls\": {", report.file);
    calls_each(report_call, &report);
    fprintf(report.file,
            "}, \"total_calls\": %" PRIu64 ", \"waits\": %" PRIu64 ", \"blocking_waits\": %" PRIu64
            ", \"violations\": %" PRIu64 ", \"devices\": [",
            report.total, statistics.waits, statistics.blocking_waits, statistics.violations);
    for (int i = 0; i < config.device_count; i++)
        fprintf(report.file,
                "%s{\"used\": %" PRIu64 ", \"peak\": %" PRIu64 ", \"allocations\": %" PRIu64 "}",
                i ? ", " : "", devices[i].used, devices[i].peak, devices[i].allocations);
    fputs("]}\n", report.file);
    fclose(report.file);
}
