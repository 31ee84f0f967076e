/* The memory that this process's job may use. */
#pragma once

#include <stdint.h>

struct mw_cgroup {
    uint64_t limit;       /* 0 if there is none below the machine's memory */
    char usage_path[512]; /* the file that says how much of it is in use */
};

/* The tightest limit on the process's cgroup and on those above it, in version 1 or 2. */
void mw_cgroup_find(struct mw_cgroup *cgroup);

/* That limit, or else the machine's memory. */
uint64_t mw_memory_limit(void);
