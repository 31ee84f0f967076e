/* The parts of memweir doctor, in the order that command.c calls them. */
#pragma once

#include "tool/doctor/exam.h"

/* variables.c. Loads mw_config as if the bad values were not set. */
void mw_examine_variables(struct mw_exam *exam);

/* surroundings.c */
void mw_examine_allocators(struct mw_exam *exam);
void mw_examine_limits(struct mw_exam *exam);
void mw_examine_memory(struct mw_exam *exam);

/* library.c. Returns whether there is a library to try. */
bool mw_examine_library(struct mw_exam *exam);

/* driver.c. Looks without memweir, so that a fault of the driver is not taken for ours. */
void mw_examine_driver(struct mw_exam *exam);

/* probe.c. Runs this program under the preload. */
void mw_examine_under_preload(struct mw_exam *exam);

/* In a child. The user's settings stay, but for those that claim memory, wait, print or write. */
void mw_tame_settings(void);

/* tensors.c */
void mw_examine_tensors(struct mw_exam *exam);

/* output.c */
void mw_write_exam_text(FILE *out, const struct mw_exam *exam);
void mw_write_exam_json(FILE *out, const struct mw_exam *exam);
