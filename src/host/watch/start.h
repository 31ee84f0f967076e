/* Turns on --host-watch and --guard, if memweir's malloc serves the process. */
#pragma once

void mw_host_watch_start(void);
