/* This process's place in a parallel job, from its launcher's variables. Safe on a hook path. */
#pragma once

#include <stdint.h>

/* Its rank under torchrun, MPI or srun, or -1. */
int64_t mw_rank(void);

/* The one from MPI or srun, which RANK overrides. */
int64_t mw_outer_rank(void);

/* A hash of the text and of the job's names. All ranks of a job get the same. */
uint64_t mw_job_hash(const char *text);

/* Slurm and PMIx name each launch anew. Other launchers use a name again, so what has this job's
 * name but is older than these milliseconds is of an earlier launch. UINT64_MAX if nothing is. */
uint64_t mw_job_age_limit(void);

enum mw_kin { MW_STRANGER, MW_OTHER_RANK, MW_WORKER /* or the parent, if this is the worker */ };

/* What a process of this machine is to this one. */
enum mw_kin mw_kin_of(uint64_t pid);
