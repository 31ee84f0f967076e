#include "tool/watch/members.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cgroup.h"
#include "base/process.h"
#include "base/system.h"
#include "board/names.h"
#include "tool/common.h"

enum { PATH_BYTES = 64, FILLED_WITHIN_MS = 30000 };

static bool shares_our_stderr(uint64_t pid)
{
    struct stat ours, theirs;
    char path[PATH_BYTES];

    snprintf(path, sizeof path, "/proc/%lu/fd/2", pid);
    return fstat(STDERR_FILENO, &ours) == 0 && stat(path, &theirs) == 0 &&
           ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

static void add(struct mw_members *members, uint64_t pid, const struct mw_board *board)
{
    if (!board)
        return;
    struct mw_watched *member = MW_APPEND(members->items, members->count);
    *member = (struct mw_watched){
        .pid = pid, .start_ticks = board->start_ticks, .image = mw_image_of(pid), .board = board};
    mw_read_name(pid, member->name, sizeof member->name);
    mw_member_survey(member);
}

void mw_members_start(struct mw_members *members, uint64_t pid, int board)
{
    add(members, pid, mw_board_in(board));
    mw_cgroup_file("cgroup.procs", "cgroup.procs", &members->list_path);
}

void mw_members_find_more(struct mw_members *members)
{
    FILE *list = fopen(members->list_path.chars, "re");

    for (char line[32]; list && fgets(line, sizeof line, list);) {
        uint64_t pid = mw_number_at(line);
        size_t at = 0;
        while (at < members->count && members->items[at].pid != pid)
            at++;
        if (pid && at == members->count && pid != (uint64_t)getpid() && shares_our_stderr(pid))
            add(members, pid, mw_board_of(pid));
    }
    if (list)
        fclose(list);
}

void mw_members_remove(struct mw_members *members, size_t index)
{
    mw_board_close(members->items[index].board);
    members->items[index] = members->items[--members->count];
}

static uint64_t number_after(const char *text, const char *label, int base)
{
    const char *at = strstr(text, label);

    return at ? strtoull(at + strlen(label), NULL, base) : 0;
}

enum mw_health mw_health_of(const struct mw_watched *member)
{
    char status[16384];

    if (member->board->has_ended)
        return MW_HAS_LEFT;
    /* In this order, since a dying process closes its files. */
    bool is_heard = shares_our_stderr(member->pid);
    uint64_t image = mw_image_of(member->pid);
    mw_read_process_file(member->pid, "status", status, sizeof status);
    if (mw_start_ticks(member->pid) != member->start_ticks)
        return MW_GONE;
    if (image && image != member->image)
        return MW_HAS_LEFT;
    if (number_after(status, "\nShdPnd:", 16) >> (SIGKILL - 1) & 1)
        return MW_BEING_KILLED;
    /* Its main thread may have left before the others. */
    if (strstr(status, "\nState:\tZ"))
        return number_after(status, "\nThreads:", 10) > 1 ? MW_ALIVE : MW_HAS_LEFT;
    /* Whoever reads that pipe may be waiting for its end. */
    return is_heard ? MW_ALIVE : MW_HAS_LEFT;
}

void mw_member_survey(struct mw_watched *member)
{
    struct mw_host_holder holders[MW_SHOWN_HOST_HOLDERS];
    struct mw_residence residence = member->residence;
    char sizes[128];

    member->live = member->board->live;
    mw_measure_residence(member->pid, member->board, &residence);
    mw_read_process_file(member->pid, "statm", sizes, sizeof sizes);
    uint64_t resident = number_after(sizes, " ", 10) * (uint64_t)getpagesize();
    /* The kernel may have begun to take its pages. */
    if (!resident || mw_health_of(member) != MW_ALIVE)
        return;
    member->resident = resident;
    member->residence = residence;
    member->measured_ms = mw_milliseconds();
    /* For the names, which are remembered. */
    mw_digest(member->pid, member->board, &(struct mw_residence){0}, MW_BY_ASKED, holders,
              MW_COUNT(holders));
    mw_digest(member->pid, member->board, &residence, MW_BY_NOW, holders, MW_COUNT(holders));
}

/* A copy replaces a page that the child had already, so its resident size does not show it. */
void mw_member_measure_copies(struct mw_watched *member)
{
    char sums[4096];

    if (!member->board->inherited)
        return;
    mw_read_process_file(member->pid, "smaps_rollup", sums, sizeof sums);
    uint64_t own = number_after(sums, "\nPrivate_Dirty:", 10) * MW_KIB;
    uint64_t all = number_after(sums, "\nAnonymous:", 10) * MW_KIB;
    if (all)
        member->copied = mw_excess(mw_min(own, all), mw_excess(all, member->board->inherited));
}

/* The largest block that is new, or was lately seen being filled. One that has been left untouched
 * is a sparse table. */
static void find_request(const struct mw_watched *victim, struct mw_host_failure *failure)
{
    enum { SEEN_TOO_SOON_MS = 200 };
    const struct mw_board *board = victim->board;

    for (unsigned i = 0; i < MW_BOARD_BIG_BLOCKS; i++) {
        struct mw_big_block block = board->big_blocks[i];
        uint64_t untouched = mw_untouched_part(board, &victim->residence, i);
        bool is_new = victim->measured_ms < block.made_ms + SEEN_TOO_SOON_MS;
        bool is_filling = mw_milliseconds() < block.made_ms + FILLED_WITHIN_MS && untouched &&
                          block.weight - untouched >= failure->limit / 8;
        bool is_recent = mw_milliseconds() < block.made_ms + FILLED_WITHIN_MS;
        if (block.size <= failure->request || !is_recent || (!is_new && !is_filling))
            continue;
        failure->request = block.size;
        mw_name_place(victim->pid, &board->sites[block.site % MW_BOARD_SITES].place,
                      &failure->asker);
    }
}

void mw_members_describe(const struct mw_members *members, const struct mw_watched *victim,
                         struct mw_host_failure *failure)
{
    struct timespec now;

    failure->process = (struct mw_process){.pid = victim->pid, .rank = victim->board->rank};
    memcpy(failure->process.name, victim->name, sizeof victim->name);
    gethostname(failure->process.host, sizeof failure->process.host - 1);
    clock_gettime(CLOCK_BOOTTIME, &now);
    failure->ms = mw_excess((uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000,
                            victim->start_ticks * 1000 / (uint64_t)sysconf(_SC_CLK_TCK));
    failure->resident = victim->resident;
    failure->asked_since = mw_excess(victim->board->live, victim->live);
    failure->process_count = members->count;
    for (const struct mw_watched *at = members->items; at < members->items + members->count; at++) {
        /* What it has asked for since is taken to be resident. */
        failure->resident_in_all += at->resident + mw_excess(at->board->live, at->live);
        failure->copied += at->copied;
        failure->copier_count += at->copied > 0;
    }
    mw_digest(victim->pid, victim->board, &victim->residence, MW_BY_NOW, failure->holders,
              MW_COUNT(failure->holders));
    find_request(victim, failure);
}
