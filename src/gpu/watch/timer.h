/* The thread that gives idle memory back, and keeps the record and `memweir top` up to date. The
 * driver has threads of its own by the time that it starts. */
#pragma once

void mw_timer_start(void);
