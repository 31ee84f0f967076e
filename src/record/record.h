/* What one process knows about its memory. The library fills it in, the tool reads it back, and
 * docs/record-format.md describes it as a file. Stored structures only grow at their ends, and no
 * number changes its meaning. Times are milliseconds since the process started. */
#pragma once

#include <stdint.h>

#include "base/devices.h"

enum {
    MW_MOST_SITES = 1024,
    MW_MOST_FRAMES = 24,
    MW_STRING_BYTES = 128 * 1024,
    MW_MOST_SAMPLES = 512,
    MW_MOST_HOLDERS = 256,
    MW_MOST_FAILURES = 16,
    MW_MOST_BAD_FREES = 32,
    MW_MOST_TENSOR_HOLDERS = 256,
    MW_MOST_HOST_HOLDERS = 8,
    MW_TOP_HOLDERS = 5,
    MW_TOP_NEIGHBOURS = 4,
};

enum mw_process_state { MW_RUNNING, MW_EXITED, MW_SIGNALLED };

/* A library that pools GPU memory, so that memweir cannot tell how much of it is in use. */
enum mw_framework { MW_NO_FRAMEWORK, MW_PYTORCH, MW_CUPY, MW_JAX, MW_TENSORFLOW, MW_RMM };

/* Whether PyTorch's tensors are followed. */
enum mw_sight { MW_NO_TORCH, MW_TENSORS_SEEN, MW_TENSORS_OFF, MW_TORCH_IS_SILENT };

enum mw_tensor_class {
    MW_PARAMETERS,
    MW_GRADIENTS,
    MW_OPTIMIZER_STATE,
    MW_ACTIVATIONS,
    MW_OTHER_TENSORS,
    MW_CLASSES,
};

struct mw_process {
    uint64_t pid;
    int64_t rank;         /* -1 outside a parallel job */
    uint64_t started_at;  /* milliseconds since 1970 */
    uint64_t start_ticks; /* as in /proc/PID/stat: with `boot_id`, it tells a reused pid apart */
    uint64_t updated_ms;
    uint64_t state;  /* stays MW_RUNNING if the process is killed */
    uint64_t status; /* the exit status, or the signal */
    uint64_t framework;
    uint64_t host_limit; /* the cgroup's, or 0 */
    uint64_t host_total;
    uint64_t host_peak; /* resident */
    char host[72];
    char boot_id[40];
    char version[16]; /* memweir's */
    char name[16];
    char command[256];
    uint64_t is_command; /* and not a descendant of it: only a command begins a run */
    uint64_t sight;
};

struct mw_device {
    uint64_t ordinal; /* as this process numbers it */
    uint64_t total;
    uint64_t live; /* what the program or its framework holds */
    uint64_t cached;
    uint64_t peak, peak_ms;
    uint64_t requests, hits;
    char name[64];
    char uuid[48];

    struct mw_tensor_totals { /* all zero if no tensor was seen */
        uint64_t peak, peak_ms;
        uint64_t at_peak[MW_CLASSES], now[MW_CLASSES];
        uint64_t batch_permille; /* the largest that would fit, over the present one; an estimate */
    } tensors;
};

/* The end of a stretch of time. On the host, `live` is the process's resident memory, `cached` is
 * what it holds in large blocks, touched or not, and `others` is the whole cgroup's memory that
 * cannot be reclaimed. On a GPU, `others` is all that is in use and neither live nor cached. */
struct mw_sample {
    uint64_t ms;
    uint64_t live, cached, others;
    uint64_t peak; /* the most that was seen live during the stretch */
};

/* When it is full, the stretches become twice as long. */
struct mw_timeline {
    uint32_t count;
    uint32_t stretch_bits;
    struct mw_sample samples[MW_MOST_SAMPLES];
};

/* A stretch of time, and the classes at its highest point. */
struct mw_tensor_sample {
    uint64_t ms;
    uint64_t held[MW_CLASSES];
};

struct mw_tensor_timeline {
    uint32_t count;
    uint32_t stretch_bits;
    struct mw_tensor_sample samples[MW_MOST_SAMPLES];
};

enum mw_frame_kind { MW_NATIVE_FRAME, MW_PYTHON_FRAME };

struct mw_frame {
    uint32_t kind;
    uint32_t file, function; /* offsets in the strings; 0 is the empty one */
    uint32_t line;           /* Python only */
    uint64_t offset;         /* native only: in the file, as addr2line takes it */
};

enum mw_site_trait {
    MW_IN_MODEL = 1,     /* under a framework's forward pass */
    MW_IN_OPTIMIZER = 2, /* under an optimizer's step */
    MW_IN_LOADING = 4,   /* under the loading of weights, or their move to the GPU */
    MW_BORROWED = 8, /* its thread runs no Python, so the Python frames are the last ones seen */
};

/* Site 0 stands for a place that is not known, and has no frames. */
struct mw_site {
    uint32_t framework; /* whose pool asked, if one did */
    uint32_t traits;
    uint32_t frame_count;
    uint32_t own_frame;                     /* the one to show: the user's, not a library's */
    struct mw_frame frames[MW_MOST_FRAMES]; /* innermost first; native, then Python */
};

struct mw_holder {
    uint32_t device, site;
    uint64_t bytes, blocks;
};

/* The tensors of one class, line and module. */
struct mw_tensor_holder {
    uint32_t device, site;
    uint32_t module; /* the name of its type, as an offset in the strings */
    uint32_t tensor_class;
    uint64_t now, at_peak;
};

struct mw_neighbour {
    uint64_t pid, bytes;
    char name[48]; /* empty if it cannot be had */
};

enum mw_outcome {
    MW_UNDECIDED, /* counts as final in a process that has ended */
    MW_RECOVERED,
    MW_FINAL,
};

enum mw_cause {
    MW_CAUSE_UNKNOWN,
    MW_CAUSE_TOO_LARGE,
    MW_CAUSE_NEIGHBOUR,
    MW_CAUSE_SPIKE,
    MW_CAUSE_GROWTH,
    MW_CAUSE_FULL,
    MW_CAUSE_WEIGHTS,
    MW_CAUSE_ACTIVATIONS,
    MW_CAUSE_OPTIMIZER_STATE,
    MW_CAUSE_AUTOGRAD_IN_EVAL,
    MW_CAUSE_KV_CACHE,
    MW_CAUSE_CHECKPOINT,
    MW_CAUSE_LEFTOVERS,
    MW_CAUSE_FRAGMENTATION,
    MW_CAUSE_PREALLOCATION,
    MW_CAUSE_ONE_CARD,
    MW_CAUSE_PINNED_HOST,
    MW_CAUSE_GRAPHS,
    MW_CAUSE_IDLE_POOL,
    MW_CAUSE_OWN_WORKERS,
    MW_CAUSE_DRIVER_START,
    MW_CAUSE_LONG_SAMPLE,
    MW_CAUSE_UNCOLLECTED,
    MW_CAUSE_TORCH_LIMIT,
    MW_CAUSE_COUNT,
};

enum mw_control {
    MW_USES_PACKED = 1,
    MW_USES_WAIT = 2,
    MW_USES_EXPANDABLE = 4,
    MW_RECLAIM_IS_OFF = 8,
};

enum mw_refuser { MW_BY_THE_CARD, MW_BY_THE_HOST, MW_BY_TORCH };

/* What the program was doing when it asked for a tensor. */
enum mw_work { MW_ELSEWHERE, MW_FORWARD, MW_BACKWARD, MW_STEPPING, MW_BUILDING };

enum mw_circumstance {
    MW_GRAD_IS_ON = 1,       /* in the latest forward pass */
    MW_MODEL_IN_EVAL = 2,    /* the outermost module that is running */
    MW_LOOP_TRAINS = 4,      /* a backward pass has followed an earlier pass from the same line */
    MW_HAS_STEPPED = 8,      /* an optimizer has finished a step */
    MW_IN_FOREACH_STEP = 16, /* the optimizer's state is whole, and this is a temporary */
    MW_HAS_FORECAST = 32,
};

/* Some memory, and the line that holds most of it. */
struct mw_share {
    uint64_t bytes, site;
};

/* PyTorch's tensors on the GPU at that moment. All zero if none was seen. */
struct mw_tensor_facts {
    uint64_t held[MW_CLASSES];
    uint64_t request; /* the tensor, for which PyTorch may have asked the driver for more */
    uint64_t idle;    /* in PyTorch's cache */
    uint64_t room;    /* the most that tensors could hold: these, the idle and what is free */
    uint64_t work, circumstances;
    uint64_t steps;           /* begun so far: a step runs from one call of the model to the next */
    uint64_t caller;          /* the site that called or built the model */
    uint64_t of_step;         /* the part that this step has made, and that grows with the batch */
    uint64_t batch_permille;  /* as in mw_tensor_totals; 0 if none fits, or there is no forecast */
    uint64_t sample_permille; /* this step over the usual one, if it is larger than all before */

    struct mw_share leftover; /* of attempts that ran out of memory */
    struct mw_share stale;    /* an earlier model, built by the same code */
    struct mw_share loaded;   /* from a file, and like the weights */
    struct mw_share cache;    /* keys and values */

    /* By line and class, largest first. `module` is the one that holds most of it. */
    uint64_t holder_count; /* also those that are not listed */
    struct mw_tensor_line {
        uint32_t site, module, tensor_class, count;
        uint64_t bytes;
    } holders[MW_TOP_HOLDERS];
};

/* The GPU at the moment that a call ran out of its memory. */
struct mw_failure {
    uint64_t ms;
    uint64_t device;
    uint64_t request; /* 0 if the call names no size */
    uint64_t site;
    uint64_t outcome, cause;
    uint64_t total, available;

    /* This process's share. */
    uint64_t live;
    uint64_t pooled, framework; /* in a framework's own pool */
    uint64_t cached;            /* idle in memweir's arena or the driver's pools */
    uint64_t managed;           /* the part of `live` and `pooled` that may be on the host */
    uint64_t overhead;          /* the context, code and whatever else is not counted */
    uint64_t peak, peak_ms;

    uint64_t others;
    uint64_t others_are_measured; /* through NVML; else their split from `overhead` is a guess */
    uint64_t others_rise;         /* since this process began to use the GPU */

    /* The level from which the last seconds' rise began, or 0. */
    uint64_t settled;
    /* How far the low points rose, step after step, or 0. */
    uint64_t growth, growth_ms, growth_site;

    char call[40];
    struct mw_holder holders[MW_TOP_HOLDERS];          /* largest first; unused ones are zero */
    struct mw_neighbour neighbours[MW_TOP_NEIGHBOURS]; /* the same */

    uint64_t limit, reserve; /* 0 if there is none */
    uint64_t spilled;
    uint64_t controls; /* the other options that were on */

    uint64_t second_cause; /* if the facts fit another too */
    uint64_t refuser;
    uint64_t address_limit;                 /* ulimit -v, or 0 */
    uint64_t holder_count, neighbour_count; /* also those that are not listed */
    uint64_t growth_steps, growth_blocks;   /* over which the growth came; 0 if not known */

    uint64_t pool_idle; /* the part of `cached` that is in the driver's pools */
    uint64_t graph_count;
    struct mw_share graphs; /* the part of `overhead` that instantiating them took */
    struct mw_share hoard;  /* the pool of a framework other than the one that asks */

    /* Parts of `others`: this job's other ranks, its other processes, and one that is stopped. */
    uint64_t rank_count, rank_bytes, worker_count, worker_bytes, stopped_pid, stopped_bytes;
    uint64_t idle_devices; /* a bit for the ordinal of each GPU that is all but unused */

    uint64_t sight;
    struct mw_tensor_facts tensors;
};

struct mw_bad_free {
    uint64_t ms, site, count;
    char call[16];
    char what[160];
};

/* The line that a user would look at, and the native code that called. It is never stored. */
struct mw_place {
    uint64_t address; /* 0 if it is not known */
    uint64_t line;    /* 0 outside Python */
    char file[160], function[48];
};

struct mw_named_place {
    uint64_t line;
    char file[160], function[48];
    struct mw_native_name { /* all empty if it is not known */
        uint64_t offset;
        char object[64], function[96];
    } native;
};

enum mw_host_kind { MW_FROM_MALLOC, MW_PYTHON_OBJECTS, MW_SHARED_MEMORY };

/* The host memory of one Python line, or else of one native caller. All are estimates. */
struct mw_host_holder {
    uint64_t now;     /* less what is untouched in large blocks */
    uint64_t at_peak; /* as asked for */
    uint64_t blocks, kind;
    struct mw_named_place place;
};

struct mw_record {
    struct mw_process process;
    uint32_t device_count, site_count, string_bytes, holder_count, failure_count, bad_free_count;
    uint32_t tensor_holder_count, host_holder_count;
    struct mw_device devices[MW_MOST_DEVICES];
    struct mw_failure failures[MW_MOST_FAILURES]; /* oldest first */
    struct mw_holder holders[MW_MOST_HOLDERS];    /* by device, largest first */
    struct mw_bad_free bad_frees[MW_MOST_BAD_FREES];
    struct mw_tensor_holder tensor_holders[MW_MOST_TENSOR_HOLDERS]; /* as `holders` */
    struct mw_host_holder host_holders[MW_MOST_HOST_HOLDERS];       /* largest at the peak first */
    struct mw_timeline host_timeline;
    struct mw_timeline timelines[MW_MOST_DEVICES]; /* in the order of `devices` */
    struct mw_tensor_timeline tensor_timelines[MW_MOST_DEVICES];
    struct mw_site sites[MW_MOST_SITES];
    char strings[MW_STRING_BYTES];
};

/* "PyTorch". Empty for none, and for a number that this release does not know. */
const char *mw_framework_name(uint64_t framework);

/* "parameters". Also a key in the JSON. */
const char *mw_class_name(uint64_t tensor_class);

static inline uint64_t mw_sum_of_classes(const uint64_t held[MW_CLASSES])
{
    uint64_t sum = 0;

    for (int i = 0; i < MW_CLASSES; i++)
        sum += held[i];
    return sum;
}

/* Samples must come in order of time. Their `peak` may be left 0. */
void mw_timeline_add(struct mw_timeline *timeline, struct mw_sample sample);
void mw_tensor_timeline_add(struct mw_tensor_timeline *timeline, struct mw_tensor_sample sample);
