#include "base/process.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/system.h"
#include "base/text.h"

enum { PATH_BYTES = 64 };

/* Not by mw_text_add(), since the stack may be a signal's. */
static const char *path_of(uint64_t pid, const char *name, char path[PATH_BYTES])
{
    char digits[24], *first = digits + sizeof digits - 1;

    for (*first = '\0'; pid; pid /= 10)
        *--first = (char)('0' + pid % 10);
    stpcpy(stpcpy(stpcpy(stpcpy(path, "/proc/"), *first ? first : "self"), "/"), name);
    return path;
}

void mw_read_process_file(uint64_t pid, const char *name, char *text, size_t capacity)
{
    char path[PATH_BYTES];

    mw_read_file(path_of(pid, name, path), text, capacity);
}

int mw_open_process_file(uint64_t pid, const char *name)
{
    MW_KEEP_ERRNO;
    char path[PATH_BYTES];

    return (int)syscall(SYS_openat, AT_FDCWD, path_of(pid, name, path), O_RDONLY | O_CLOEXEC);
}

/* "START-END PERMISSIONS OFFSET DEVICE INODE PATH". */
static bool take_if_around(char *line, uint64_t address, struct mw_mapping *found)
{
    found->start = strtoull(line, &line, 16);
    if (address < found->start || address >= strtoull(line + 1, &line, 16))
        return false;
    found->offset = strtoull(line + sizeof " rwxp", &line, 16);
    line += strcspn(line, "/[");
    memmove(found->path, line, strlen(line) + 1);
    return true;
}

bool mw_find_mapping(uint64_t pid, uint64_t address, struct mw_mapping *found)
{
    MW_KEEP_ERRNO;
    int file = mw_open_process_file(pid, "maps");
    char *buffer = found->path;
    bool is_found = false;
    long got;

    for (size_t held = 0;
         !is_found && file >= 0 &&
         (got = syscall(SYS_read, file, buffer + held, sizeof found->path - held)) > 0;) {
        char *line = buffer, *end = buffer + held + got;
        for (char *stop; !is_found && (stop = memchr(line, '\n', (size_t)(end - line)));
             line = stop + 1) {
            *stop = '\0';
            is_found = take_if_around(line, address, found);
        }
        held = is_found ? 0 : (size_t)(end - line);
        memmove(buffer, line, held);
    }
    if (file >= 0)
        syscall(SYS_close, file);
    return is_found;
}

uint64_t mw_count_mappings(void)
{
    MW_KEEP_ERRNO;
    int file = mw_open_process_file(0, "maps");
    uint64_t count = 0;
    char text[4096];

    if (file < 0)
        return 0;
    for (long got; (got = syscall(SYS_read, file, text, sizeof text)) > 0;)
        while (got--)
            count += text[got] == '\n';
    syscall(SYS_close, file);
    return count;
}

enum { STAT_BYTES = 1024, STATE_FIELD = 3, PARENT_FIELD, GROUP_FIELD };
enum { START_FIELD = 22, STACK_FIELD = 28 };

/* The name before them may hold spaces and brackets. */
static const char *stat_field(uint64_t pid, int number, char line[STAT_BYTES])
{
    mw_read_process_file(pid, "stat", line, STAT_BYTES);
    const char *at = strrchr(line, ')');
    for (int field = STATE_FIELD; at && field <= number; field++)
        at = strchr(at + 1, ' ');
    return at ? at + 1 : "";
}

uint64_t mw_start_ticks(uint64_t pid)
{
    char line[STAT_BYTES];

    return mw_number_at(stat_field(pid, START_FIELD, line));
}

char mw_process_state(uint64_t pid)
{
    char line[STAT_BYTES];

    return *stat_field(pid, STATE_FIELD, line);
}

uint64_t mw_image_of(uint64_t pid)
{
    char line[STAT_BYTES];

    return mw_number_at(stat_field(pid, STACK_FIELD, line));
}

uint64_t mw_parent_of(uint64_t pid)
{
    char line[STAT_BYTES];

    return mw_number_at(stat_field(pid, PARENT_FIELD, line));
}

uint64_t mw_group_of(uint64_t pid)
{
    char line[STAT_BYTES];

    return mw_number_at(stat_field(pid, GROUP_FIELD, line));
}

bool mw_runs_our_program(uint64_t pid)
{
    MW_KEEP_ERRNO;
    struct mw_text path = {0};
    struct stat ours, theirs;

    mw_text_add(&path, "/proc/%lu/exe", pid);
    return stat("/proc/self/exe", &ours) == 0 && stat(path.chars, &theirs) == 0 &&
           ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

void mw_read_environment(uint64_t pid, char *text, size_t capacity)
{
    mw_read_process_file(pid, "environ", text, capacity - 1);
}

void mw_read_name(uint64_t pid, char *text, size_t capacity)
{
    mw_read_process_file(pid, "comm", text, capacity);
    size_t length = strlen(text);
    if (length && text[length - 1] == '\n')
        text[length - 1] = '\0';
}

void mw_read_command(uint64_t pid, char *text, size_t capacity)
{
    size_t length = capacity - 1;

    memset(text, 0, capacity);
    mw_read_process_file(pid, "cmdline", text, capacity);
    while (length && !text[length - 1])
        length--;
    for (size_t i = 0; i < length; i++)
        if (!text[i])
            text[i] = ' ';
}

void mw_read_boot_id(char *text, size_t capacity)
{
    mw_read_file("/proc/sys/kernel/random/boot_id", text, capacity);
    text[strcspn(text, "\n")] = '\0';
}
