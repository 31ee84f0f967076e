/* The processes on a GPU, from NVML. That library is slow to start and may hang, so it is loaded
 * only when needed, and each query has a thread of its own. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/devices.h"
#include "base/job.h"

enum { MW_MOST_NVML_PROCESSES = 256, MW_UUID_BYTES = 48 };

/* NVML's own structures, since 11.1. */
struct mw_nvml_memory {
    uint64_t total, available, used;
};
struct mw_nvml_process {
    unsigned pid;
    uint64_t bytes; /* all ones where it is not known */
    unsigned instances[2];
};

/* Starts zeroed, is never freed, and has one user. The thread owns it while `asking` is set. */
struct mw_nvml_query {
    atomic_bool asking;
    const char *uuid; /* of the GPU; never freed either */
    bool has_memory, has_processes;

    /* If the user sets `probe` and `own_pid` is 0, the thread finds that out: it has the process
     * take a few pages and give them back, and sees which entry follows. Neither a pid nor a size
     * would tell, since in a container NVML gives the host's pids. probe(0) gives them back. */
    bool (*probe)(const struct mw_nvml_query *query, uint64_t bytes, uint64_t *handle);
    int device;
    atomic_uint own_pid;

    struct mw_nvml_memory memory;
    unsigned count;
    struct mw_nvml_process processes[2 * MW_MOST_NVML_PROCESSES];

    /* For a verdict. If the user has listed the GPUs that this process can use, the thread also
     * finds which are idle, and what each process is to this one while that is still there. */
    atomic_uint visible_count;
    char visible[MW_MOST_DEVICES][MW_UUID_BYTES];
    uint64_t idle_devices;
    uint8_t kin[2 * MW_MOST_NVML_PROCESSES]; /* enum mw_kin */
};

/* Returns at once, and does nothing if the last query is still under way. */
void mw_nvml_ask(struct mw_nvml_query *query, const char *uuid);

/* False if it is under way even after that long. */
bool mw_nvml_await(const struct mw_nvml_query *query, uint64_t ms);

/* NULL if there is none. */
const struct mw_nvml_process *mw_nvml_listed(const struct mw_nvml_query *query, unsigned pid);

/* This process, for a caller that cannot probe and knows that it holds between these. NULL unless
 * there is exactly one such entry. */
const struct mw_nvml_process *mw_nvml_self(const struct mw_nvml_query *query, uint64_t least,
                                           uint64_t most);
