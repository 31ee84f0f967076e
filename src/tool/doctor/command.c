/* memweir doctor: its arguments, and the order of the checks. */
#include <stdlib.h>
#include <string.h>

#include "base/quantity.h"
#include "tool/common.h"
#include "tool/doctor/doctor.h"
#include "tool/subcommands.h"

enum { DEFAULT_PATIENCE_MS = 60000 };

static const char help[] =
    "Usage: memweir doctor [--json] [--timeout=TIME]\n\n"
    "Runs a test program under memweir, and says what works and how to mend the rest.\n"
    "With a GPU it also checks data, speed and your PyTorch. MEMWEIR_* variables apply.\n\n"
    "  --json            Write JSON, for a bug report\n"
    "  --timeout=TIME    How long one step may take; the default is 60s\n"
    "  --help            Print this help and exit\n\n"
    "The exit status is 1 if a check failed. A warning, or having no GPU, is not a failure.\n";

static bool parse(char **argument, struct mw_exam *exam)
{
    bool wants_json = false;
    const char *time;

    for (; *argument; argument++) {
        if (mw_is_help(*argument)) {
            fputs(help, stdout);
            exit(0);
        } else if (strcmp(*argument, "--json") == 0) {
            wants_json = true;
        } else if (!mw_take_value("doctor", &argument, "--timeout", &time)) {
            mw_refuse("doctor", "doctor does not take %s", *argument);
        } else if (!mw_time_parse(time, &exam->patience_ms) || !exam->patience_ms) {
            mw_refuse("doctor", "--timeout=%s is not valid. Use a time such as 30s or 5min", time);
        }
    }
    return wants_json;
}

static void examine(struct mw_exam *exam)
{
    mw_examine_variables(exam);
    mw_examine_allocators(exam);
    mw_examine_limits(exam);
    mw_examine_memory(exam);
    bool has_library = mw_examine_library(exam);
    mw_examine_driver(exam);
    if (has_library)
        mw_examine_under_preload(exam);
    mw_examine_tensors(exam);

    enum mw_driver_state driver = exam->facts.driver.state;
    for (enum mw_topic topic = 0; topic < MW_TOPIC_COUNT; topic++)
        if (!mw_has_topic(exam, topic))
            mw_note(exam, topic, MW_SKIPPED, NULL, "%s",
                    topic > MW_TOPIC_DRIVER && topic <= MW_TOPIC_TENSORS &&
                            driver != MW_DRIVER_READY
                        ? "It needs a GPU."
                        : "It depends on a check above.");
}

int mw_doctor_command(char **arguments)
{
    struct mw_exam exam = {.patience_ms = DEFAULT_PATIENCE_MS};
    bool wants_json = parse(arguments, &exam);

    examine(&exam);
    (wants_json ? mw_write_exam_json : mw_write_exam_text)(stdout, &exam);
    bool has_failed = mw_count_results(&exam, MW_FAILED);
    free(exam.checks);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        mw_complain("cannot write the findings: %s", strerror(errno));
        return MW_STATUS_NO_RESULT;
    }
    return has_failed ? MW_STATUS_NO_RESULT : 0;
}
