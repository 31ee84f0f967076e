/* Whatever may crash or hang is done in a child. */
#pragma once

#include "tool/doctor/exam.h"

/* The child's descriptor for mw_exam.channel. It stays open across exec. */
enum { MW_CHANNEL = 3 };

struct mw_child {
    bool has_finished; /* if not, the exam has a failure that says why */
    char said[1024];   /* the start of its stdout and stderr */
};

/* Forks, and runs `work`, which starts with mw_begin_step(). Its checks and facts arrive in `exam`.
 * `topic` takes the failure if there can be no child. */
struct mw_child mw_run_child(struct mw_exam *exam, enum mw_topic topic,
                             void (*work)(struct mw_exam *exam));

/* In the child: sends the facts and ends it. Any other end is a failure, even with status 0. */
_Noreturn void mw_finish_child(struct mw_exam *exam);
