/* The processes that one watcher serves: those of its cgroup that show a board, and whose messages
 * go where its own do. */
#pragma once

#include "board/digest.h"
#include "verdict/host.h"

struct mw_watched {
    uint64_t pid, start_ticks, image;
    const struct mw_board *board;
    char name[16];

    /* As last seen. */
    uint64_t resident, live, copied;
    struct mw_residence residence;
    uint64_t measured_ms;
};

struct mw_members {
    struct mw_watched *items;
    size_t count;
    struct mw_text list_path;
};

/* `board` is a descriptor. That process may be dying already. */
void mw_members_start(struct mw_members *members, uint64_t pid, int board);
void mw_members_find_more(struct mw_members *members);
void mw_members_remove(struct mw_members *members, size_t index);

enum mw_health { MW_ALIVE, MW_BEING_KILLED, MW_GONE, MW_HAS_LEFT };
enum mw_health mw_health_of(const struct mw_watched *member);

/* Reads what will be out of reach once it is dead. */
void mw_member_survey(struct mw_watched *member);

/* Takes some milliseconds for each 100 MiB. */
void mw_member_measure_copies(struct mw_watched *member);

/* All but the event and the limit's figures, which must be there. */
void mw_members_describe(const struct mw_members *members, const struct mw_watched *victim,
                         struct mw_host_failure *failure);
