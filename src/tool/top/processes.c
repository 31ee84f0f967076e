#include "tool/top/processes.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory_file.h"
#include "base/process.h"
#include "base/system.h"
#include "base/text.h"
#include "board/digest.h"
#include "tool/common.h"

enum { READ_ATTEMPTS = 20, RETRY_MICROSECONDS = 1000, PATH_BYTES = 64 };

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
        int file = mw_open_memory_file(pid, (int)mw_number_at(entry->d_name), MW_LIVE_NAME);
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

static void find_largest_holder(struct mw_top_row *row)
{
    const struct mw_board *board = mw_board_of(row->pid);
    struct mw_residence residence = {0};

    if (!board)
        return;
    mw_measure_residence(row->pid, board, &residence);
    mw_digest(row->pid, board, &residence, MW_BY_NOW, &row->holder, 1);
    mw_board_close(board);
}

static void add_process(struct mw_top_rows *table, uint64_t pid, struct mw_record *record)
{
    bool uses_gpu = read_summary(pid, record) && record->device_count;
    struct mw_top_row row = {.pid = pid, .rank = -1, .has_device = uses_gpu};
    char path[PATH_BYTES];

    if (!uses_gpu && !has_library(pid))
        return;
    snprintf(path, sizeof path, "/proc/%lu/status", pid);
    row.resident = mw_proc_number(path, "VmRSS:") * MW_KIB;
    mw_read_command(pid, row.command, sizeof row.command);
    find_largest_holder(&row);
    if (!uses_gpu)
        *MW_APPEND(table->rows, table->count) = row;
    for (uint32_t i = 0; uses_gpu && i < record->device_count; i++) {
        row.rank = record->process.rank;
        row.framework = record->process.framework;
        row.device = record->devices[i];
        *MW_APPEND(table->rows, table->count) = row;
        row.holder.now = 0;
    }
}

/* By what does not change, so that rows keep their places. */
static int row_order(const void *left, const void *right)
{
    const struct mw_top_row *a = left, *b = right;

    if (a->has_device != b->has_device)
        return a->has_device ? -1 : 1;
    return a->pid != b->pid ? MW_ORDER(a->pid, b->pid)
                            : MW_ORDER(a->device.ordinal, b->device.ordinal);
}

struct mw_top_rows mw_find_processes(void)
{
    struct mw_top_rows table = {0};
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
