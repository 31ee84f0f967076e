/* From a board to its largest holders. Pid 0 is this process. These read files and use static
 * buffers, so one thread at a time calls them. They allocate nothing. */
#pragma once

#include <stdbool.h>

#include "board/board.h"

/* Which parts of the big blocks were found untouched. It starts zeroed, and outlives the process.
 */
struct mw_residence {
    struct mw_measured_block {
        uint64_t address, made_ms, untouched;
    } blocks[MW_BOARD_BIG_BLOCKS];
};

void mw_measure_residence(uint64_t pid, const struct mw_board *board, struct mw_residence *out);

/* All of it is taken to be touched if it has not been measured. */
uint64_t mw_untouched_part(const struct mw_board *board, const struct mw_residence *residence,
                           unsigned block);

/* With the last two, that is what a holder's `now` counts. */
enum mw_order_by { MW_BY_NOW, MW_BY_PEAK, MW_BY_BLOCKS, MW_BY_ASKED, MW_BY_SHARED };

/* One holder for each Python line, or else native caller. Unused ones are zero. */
void mw_digest(uint64_t pid, const struct mw_board *board, const struct mw_residence *residence,
               enum mw_order_by order, struct mw_host_holder *holders, unsigned capacity);

/* The board of a process of this user, mapped, or NULL. */
const struct mw_board *mw_board_of(uint64_t pid);
const struct mw_board *mw_board_in(int file);
void mw_board_close(const struct mw_board *board);
