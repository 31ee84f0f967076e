/* memweir top: the table of this user's memweir processes. */
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/process.h"
#include "base/system.h"
#include "base/text.h"
#include "record/codec.h"
#include "tool/common.h"
#include "tool/escape.h"
#include "tool/screen.h"

enum { READ_ATTEMPTS = 20, RETRY_MICROSECONDS = 1000, PATH_BYTES = 64 };

struct row {
    uint64_t pid, resident, framework;
    int64_t rank;
    bool has_device;
    struct mw_device device;
    char command[256];
};

struct table {
    struct row *rows;
    size_t count;
};

static bool is_summary(int folder, const char *link)
{
    static const char wanted[] = "/memfd:" MW_LIVE_NAME " (deleted)";
    char target[sizeof wanted];

    return readlinkat(folder, link, target, sizeof target) == sizeof wanted - 1 &&
           memcmp(target, wanted, sizeof wanted - 1) == 0;
}

/* The process may give the number to a pipe or a device at any moment. So the file is pinned
 * without being opened, and checked again. */
static int open_summary(int folder, const char *link)
{
    int pinned = is_summary(folder, link) ? openat(folder, link, O_PATH | O_CLOEXEC) : -1;
    int file = -1;
    char path[PATH_BYTES];
    struct stat status;

    if (pinned < 0)
        return -1;
    snprintf(path, sizeof path, "/proc/self/fd/%d", pinned);
    if (is_summary(AT_FDCWD, path) && fstat(pinned, &status) == 0 && S_ISREG(status.st_mode))
        file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    close(pinned);
    return file;
}

/* The owner rewrites it in place, so a read may be torn. */
static bool decode_summary(int file, struct mw_record *record)
{
    char bytes[8 * MW_LARGEST_SUMMARY];

    for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
        ssize_t length = pread(file, bytes, sizeof bytes, 0);
        memset(record, 0, sizeof *record);
        enum mw_decoding decoding = mw_record_decode(bytes, length > 0 ? length : 0, record);
        if (decoding == MW_DECODED || decoding == MW_RECORD_TOO_NEW)
            return decoding == MW_DECODED;
        mw_sleep_microseconds(RETRY_MICROSECONDS);
    }
    return false;
}

static bool read_summary(uint64_t pid, struct mw_record *record)
{
    char path[PATH_BYTES];
    bool found = false;

    snprintf(path, sizeof path, "/proc/%lu/fd", pid);
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    for (const struct dirent *entry; !found && (entry = readdir(folder));) {
        int file = open_summary(dirfd(folder), entry->d_name);
        if (file < 0)
            continue;
        /* A child may have inherited it. Pids would not tell, as they differ in a container. */
        found = decode_summary(file, record) && record->process.start_ticks == mw_start_ticks(pid);
        close(file);
    }
    closedir(folder);
    return found;
}

static bool has_library(uint64_t pid)
{
    char path[PATH_BYTES], *line = NULL;
    size_t capacity = 0;
    bool found = false;

    snprintf(path, sizeof path, "/proc/%lu/maps", pid);
    FILE *maps = fopen(path, "re");
    if (!maps)
        return false;
    while (!found && getline(&line, &capacity, maps) > 0)
        found = strstr(line, "/libmemweir.so");
    free(line);
    fclose(maps);
    return found;
}

static void add_process(struct table *table, uint64_t pid, struct mw_record *record)
{
    bool uses_gpu = read_summary(pid, record) && record->device_count;
    struct row row = {.pid = pid, .rank = -1, .has_device = uses_gpu};
    char path[PATH_BYTES];

    if (!uses_gpu && !has_library(pid))
        return;
    snprintf(path, sizeof path, "/proc/%lu/status", pid);
    row.resident = mw_proc_number(path, "VmRSS:") * MW_KIB;
    mw_read_command(pid, row.command, sizeof row.command);
    if (!uses_gpu)
        *MW_APPEND(table->rows, table->count) = row;
    for (uint32_t i = 0; uses_gpu && i < record->device_count; i++) {
        row.rank = record->process.rank;
        row.framework = record->process.framework;
        row.device = record->devices[i];
        *MW_APPEND(table->rows, table->count) = row;
    }
}

/* By what does not change, so that rows keep their places. */
static int row_order(const void *left, const void *right)
{
    const struct row *a = left, *b = right;

    if (a->has_device != b->has_device)
        return a->has_device ? -1 : 1;
    return a->pid != b->pid ? MW_ORDER(a->pid, b->pid)
                            : MW_ORDER(a->device.ordinal, b->device.ordinal);
}

static struct table find_processes(void)
{
    struct table table = {0};
    struct mw_record *record = mw_new_array(1, sizeof *record);
    DIR *proc = opendir("/proc");
    struct stat status;

    for (const struct dirent *entry; proc && (entry = readdir(proc));) {
        uint64_t pid = mw_number_at(entry->d_name);
        if (pid && pid != (uint64_t)getpid() &&
            fstatat(dirfd(proc), entry->d_name, &status, 0) == 0 && status.st_uid == geteuid())
            add_process(&table, pid, record);
    }
    if (proc)
        closedir(proc);
    free(record);
    mw_sort(table.rows, table.count, sizeof *table.rows, row_order);
    return table;
}

enum { IN_USE_BYTES = 64 };

static int describe_use(const struct row *row, char text[IN_USE_BYTES])
{
    const char *framework = mw_framework_name(row->framework);

    if (!row->has_device)
        return snprintf(text, IN_USE_BYTES, "%10s", "-");
    return snprintf(text, IN_USE_BYTES, "%10s %s%s", MW_SIZE(row->device.live),
                    row->framework ? "held by " : "live",
                    row->framework && !*framework ? "a framework" : framework);
}

#define COLUMNS "%7s %4s %3s %-*s %10s %10s %6s %10s  "

static void put_row(FILE *out, const struct row *row, int width)
{
    const struct mw_device *device = &row->device;
    char pid[24], rank[24] = "-", gpu[24] = "-", hits[32] = "-", in_use[IN_USE_BYTES];

    snprintf(pid, sizeof pid, "%lu", row->pid);
    if (row->rank >= 0)
        snprintf(rank, sizeof rank, "%ld", row->rank);
    if (row->has_device)
        snprintf(gpu, sizeof gpu, "%lu", device->ordinal);
    if (device->requests)
        snprintf(hits, sizeof hits, "%.1f%%", 100 * (double)device->hits / device->requests);
    describe_use(row, in_use);
    fprintf(out, COLUMNS, pid, rank, gpu, width, in_use,
            row->has_device ? MW_SIZE(device->cached) : "-",
            row->has_device ? MW_SIZE(device->peak) : "-", hits, MW_SIZE(row->resident));
    mw_put(out, MW_AS_LINE, row->command);
    fputc('\n', out);
}

static void draw(FILE *out, size_t most_lines)
{
    struct table table = find_processes();
    size_t shown = table.count < most_lines ? table.count : mw_excess(most_lines, 2);
    char in_use[IN_USE_BYTES];
    int width = 0;

    for (size_t i = 0; i < shown; i++)
        width = (int)mw_max(width, describe_use(&table.rows[i], in_use));
    if (table.count)
        fprintf(out, COLUMNS "COMMAND\n", "PID", "RANK", "GPU", width, "    IN USE", "CACHED",
                "PEAK", "HITS", "HOST");
    else
        fputs("None of your processes on this machine runs under memweir.\n", out);
    for (size_t i = 0; i < shown; i++)
        put_row(out, &table.rows[i], width);
    if (shown < table.count)
        fprintf(out, "and %zu more; --once prints them all\n", table.count - shown);
    free(table.rows);
}

int mw_top_command(char **arguments)
{
    bool once = !mw_has_screen();

    for (; *arguments; arguments++) {
        if (mw_is_help(*arguments)) {
            puts("Usage: memweir top [--once]\n\n"
                 "Shows the GPU and host memory of your processes that run under memweir.\n"
                 "On a terminal it refreshes each second, until q or Ctrl-C.\n\n"
                 "  --once    Print the table and exit, as when the output is piped");
            return 0;
        }
        if (strcmp(*arguments, "--once") != 0) {
            mw_complain("top does not take %s. See memweir top --help. To run the program of that "
                        "name: memweir -- top",
                        *arguments);
            return MW_STATUS_USAGE;
        }
        once = true;
    }
    if (once)
        draw(stdout, SIZE_MAX);
    else
        mw_run_screen("memweir top (q quits)", draw);
    return fflush(stdout) == 0 ? 0 : MW_STATUS_NO_RESULT;
}
