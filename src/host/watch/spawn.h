/* Starts `memweir --internal-watch`, which can speak after SIGKILL. The program gets no child and
 * no signal of it, unless it adopts orphans, as PID 1 does. */
#pragma once

/* Notes where the library is, while the loader may be asked. */
void mw_spawn_start(void);

/* One serves all processes that share a cgroup and a standard error, so it may be there already.
 * `board` is this process's descriptor. Returns why there is none, or NULL. One thread at a time.
 */
const char *mw_spawn_watcher(int board);
