/* The first parameter of each kernel. It is laid out as the simulator's sim_work, and the simulator
 * runs a function of that name, so one binary serves a real card and a simulated one. */
#ifndef JOB_H
#define JOB_H

#include <stdint.h>

enum job_op { JOB_IDLE, JOB_FILL, JOB_COPY };

struct job {
    uint64_t op;
    uint64_t dst;
    uint64_t src;
    uint64_t size;
    uint64_t value; /* the byte to fill with */
    uint64_t unused;
};

#endif
