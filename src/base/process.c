#include "base/process.h"

#include <string.h>
#include <sys/stat.h>

#include "base/system.h"
#include "base/text.h"

static void read_own_file(uint64_t pid, const char *name, char *text, size_t capacity)
{
    struct mw_text path = {0};

    if (pid)
        mw_text_add(&path, "/proc/%lu/%s", pid, name);
    else
        mw_text_add(&path, "/proc/self/%s", name);
    mw_read_file(path.chars, text, capacity);
}

enum { STAT_BYTES = 1024, STATE_FIELD = 3, PARENT_FIELD, GROUP_FIELD, START_FIELD = 22 };

/* The name before them may hold spaces and brackets. */
static const char *stat_field(uint64_t pid, int number, char line[STAT_BYTES])
{
    read_own_file(pid, "stat", line, STAT_BYTES);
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
    read_own_file(pid, "environ", text, capacity - 1);
}

void mw_read_name(uint64_t pid, char *text, size_t capacity)
{
    read_own_file(pid, "comm", text, capacity);
    size_t length = strlen(text);
    if (length && text[length - 1] == '\n')
        text[length - 1] = '\0';
}

void mw_read_command(uint64_t pid, char *text, size_t capacity)
{
    size_t length = capacity - 1;

    memset(text, 0, capacity);
    read_own_file(pid, "cmdline", text, capacity);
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
