/* The memory that this process's job may use. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/text.h"

struct mw_cgroup {
    uint64_t limit;       /* 0 if there is none below the machine's memory */
    char stat_path[4096]; /* the file that says how much of it is in use */
};

/* The tightest limit on the process's cgroup and on those above it, in version 1 or 2. */
void mw_cgroup_find(struct mw_cgroup *cgroup);

/* How much of the limit is taken by memory that the kernel cannot just drop. 0 with no limit. */
uint64_t mw_cgroup_usage(const struct mw_cgroup *cgroup);

uint64_t mw_machine_memory(void);

/* The cgroup's usage, or with no limit the machine's. */
uint64_t mw_memory_in_use(const struct mw_cgroup *cgroup);

/* The nearest file of that name, in the process's own memory cgroup or above. Empty if none. */
void mw_cgroup_file(const char *in_version_1, const char *in_version_2, struct mw_text *path);

/* The file that counts the kills for lack of memory there, and its count. Linux 4.13 has one. */
void mw_find_kill_count(struct mw_text *path);
bool mw_read_kill_count(const char *path, uint64_t *count);

/* Whether a kill takes every process of the cgroup, as in Kubernetes. */
bool mw_cgroup_dies_as_one(void);

/* The cgroup's limit, or else the machine's memory. */
uint64_t mw_memory_limit(void);
