/* The memory that this process's job may use. */
#pragma once

#include <stdint.h>

struct mw_cgroup {
    uint64_t limit;       /* 0 if there is none below the machine's memory */
    char stat_path[4096]; /* the file that says how much of it is in use */
};

/* The tightest limit on the process's cgroup and on those above it, in version 1 or 2. */
void mw_cgroup_find(struct mw_cgroup *cgroup);

/* How much of the limit is taken by memory that the kernel cannot just drop. 0 with no limit. */
uint64_t mw_cgroup_usage(const struct mw_cgroup *cgroup);

uint64_t mw_machine_memory(void);

/* The cgroup's limit, or else the machine's memory. */
uint64_t mw_memory_limit(void);
