/* A turn is a symbolic link, HASH-N, that holds the time at which it was taken. Making a link is
 * atomic on NFS too, and needs no lock that a killed rank could leave behind. Links of earlier
 * launches are stepped over, because ranks that raced to replace one could all win. */
#include "base/turns.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/job.h"
#include "base/system.h"
#include "base/text.h"

enum {
    TURNS = 3,
    TURN_LASTS_MS = 10 * 60000, /* the same trouble on another day is news again */
    TIME_TO_SPEAK_MS = 250,
    MOST_LINKS = 256,
    KEPT_SECONDS = 3600,
};

static uint64_t wall_ms(void)
{
    struct timespec now;

    mw_read_clock(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

/* Opens a folder in `parent`, which it closes, and makes the folder if need be. */
static int descend(int parent, const char *name, int flags)
{
    if (parent == -1)
        return -1;
    syscall(SYS_mkdirat, parent, name, 0700);
    int folder = (int)syscall(SYS_openat, parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC | flags);
    syscall(SYS_close, parent);
    return folder;
}

/* Whoever could write to the folder could silence a notice. */
static MW_NOINLINE int open_under(const char *path, const char *child)
{
    struct mw_text name = {0};
    struct stat status;

    if (!path || *path != '/')
        return -1;
    int folder = (int)syscall(SYS_openat, AT_FDCWD, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    mw_text_add(&name, "memweir-notices-%u", geteuid());
    folder = descend(child ? descend(folder, child, 0) : folder, name.chars, O_NOFOLLOW);
    if (folder < 0 ||
        (fstat(folder, &status) == 0 && status.st_uid == geteuid() && !(status.st_mode & 022)))
        return folder;
    syscall(SYS_close, folder);
    return -1;
}

/* One batch of entries for each turn taken: that removes links faster than they are made. */
static MW_NOINLINE void sweep(int folder)
{
    _Alignas(struct dirent64) char entries[2048 + sizeof(struct dirent64)];
    long length = syscall(SYS_getdents64, folder, entries, 2048L);
    struct stat status;

    for (long at = 0; at < length;) {
        const struct dirent64 *entry = (const void *)(entries + at);
        if (fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISLNK(status.st_mode) && status.st_mtime < time(NULL) - KEPT_SECONDS)
            syscall(SYS_unlinkat, folder, entry->d_name, 0);
        at += entry->d_reclen;
    }
}

enum link_state { TAKEN_NOW, TAKEN_BEFORE, UNUSABLE };

static MW_NOINLINE enum link_state take_link(int folder, uint64_t hash, int number, uint64_t *ms)
{
    struct mw_text text = {0};
    char content[24] = "";

    mw_text_add(&text, "%lu", wall_ms());
    mw_copy_text(content, sizeof content, text.chars);
    text.length = 0;
    mw_text_add(&text, "%lx-%d", hash, number);
    if (syscall(SYS_symlinkat, content, folder, text.chars) == 0)
        return TAKEN_NOW;
    if (errno != EEXIST)
        return UNUSABLE;
    long length = syscall(SYS_readlinkat, folder, text.chars, content, sizeof content - 1);
    content[length > 0 ? length : 0] = '\0';
    *ms = mw_number_at(content);
    return TAKEN_BEFORE;
}

/* Returns false if the folder cannot be written. */
static bool take_turn_in(int folder, uint64_t hash, enum mw_turn *turn)
{
    uint64_t since = wall_ms();
    uint64_t latest = since + TURN_LASTS_MS, taken_ms = 0;

    since -= mw_min(mw_job_age_limit(), TURN_LASTS_MS);
    for (int number = 0, taken = 0; number < MOST_LINKS; number++) {
        enum link_state state = take_link(folder, hash, number, &taken_ms);
        if (state == UNUSABLE)
            return false;
        if (state == TAKEN_NOW) {
            *turn = taken == TURNS - 1 ? MW_LAST_TURN : MW_TURN;
            break;
        }
        if (taken_ms >= since && taken_ms <= latest && ++taken == TURNS) {
            /* If this rank now fails, its launcher kills the others. Let them speak first. */
            uint64_t rest_ms = mw_excess(taken_ms + TIME_TO_SPEAK_MS, wall_ms());
            mw_sleep_microseconds(mw_min(rest_ms, TIME_TO_SPEAK_MS) * 1000);
            *turn = MW_NO_TURN;
            return true;
        }
    }
    sweep(folder);
    return true;
}

enum mw_turn mw_take_turn(const char *subject)
{
    MW_KEEP_ERRNO;
    /* The home folder first, since a cluster's nodes share it. */
    const char *places[][2] = {{mw_getenv("XDG_CACHE_HOME"), NULL},
                               {mw_getenv("HOME"), ".cache"},
                               {mw_getenv("TMPDIR"), NULL},
                               {"/tmp", NULL}};
    enum mw_turn turn = MW_TURN;
    bool is_decided = false;

    for (size_t i = 0; i < MW_COUNT(places) && !is_decided; i++) {
        int folder = open_under(places[i][0], places[i][1]);
        if (folder < 0)
            continue;
        is_decided = take_turn_in(folder, mw_job_hash(subject), &turn);
        syscall(SYS_close, folder);
    }
    return turn;
}
