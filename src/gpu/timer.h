/* The thread that returns idle memory when the program makes no further call. It exists only
 * while some arena keeps more than its base. */
#pragma once

void mw_timer_wake(void);
