/* Keeps a thousand ranks from printing one notice a thousand times. Each notice has a few turns,
 * which go to the ranks that ask first, so one that a single rank has is always printed. */
#pragma once

enum mw_turn { MW_TURN, MW_LAST_TURN, MW_NO_TURN };

/* In any doubt the answer is MW_TURN. It does not allocate, but may sleep for a moment. */
enum mw_turn mw_take_turn(const char *subject);
