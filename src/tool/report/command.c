/* memweir report: its arguments, and where the output goes. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "tool/common.h"
#include "tool/report/report.h"
#include "tool/subcommands.h"

typedef void writer(FILE *out, const struct mw_report *report);

struct request {
    writer *write;
    const char *format, *output, *run;
    const char **paths;
    size_t path_count;
};

static const char help[] =
    "Usage: memweir report [OPTION...] PATH...\n\n"
    "Explains the records that memweir --record=DIR wrote. A PATH is such a folder, or one "
    "file.\n\n"
    "  --json               Write JSON, for programs\n"
    "  --html               Write one page that needs no other file and no network\n"
    "  --perfetto           Write a trace for ui.perfetto.dev\n"
    "  -o, --output=FILE    Write there, not to standard output\n"
    "  --run=N|all          Which run of a reused folder, from 1; the default is the latest\n"
    "  --help               Print this help and exit\n";

static bool take_format(struct request *request, const char *word)
{
    writer *write = strcmp(word, "--json") == 0       ? mw_write_json
                    : strcmp(word, "--html") == 0     ? mw_write_html
                    : strcmp(word, "--perfetto") == 0 ? mw_write_perfetto
                                                      : NULL;

    if (!write)
        return false;
    if (request->format && write != request->write)
        mw_refuse("report", "choose one format: %s was given already", request->format);
    request->format = word;
    request->write = write;
    return true;
}

static struct request parse(char **argument)
{
    struct request request = {.write = mw_write_text};
    bool takes_options = true;

    for (; *argument; argument++) {
        if (!takes_options || **argument != '-') {
            *MW_APPEND(request.paths, request.path_count) = mw_typed_path(*argument);
        } else if (strcmp(*argument, "--") == 0) {
            takes_options = false;
        } else if (mw_is_help(*argument)) {
            fputs(help, stdout);
            exit(0);
        } else if (!take_format(&request, *argument) &&
                   !mw_take_value("report", &argument, "-o", &request.output) &&
                   !mw_take_value("report", &argument, "--output", &request.output) &&
                   !mw_take_value("report", &argument, "--run", &request.run)) {
            mw_refuse("report", "unknown option %s", *argument);
        }
    }
    if (!request.path_count)
        mw_refuse("report", "report needs the folder that --record wrote to");
    if (request.run && strcmp(request.run, "all") != 0 &&
        (request.run[strspn(request.run, "0123456789")] || !strtoull(request.run, NULL, 10)))
        mw_refuse("report", "--run=%s is not valid. Use a number from 1, or all", request.run);
    if (request.output)
        request.output = mw_typed_path((char *)request.output);
    return request;
}

/* `-o DIR/a.mwr DIR/b.mwr` is what a forgotten name and a wildcard come to. */
static bool is_record(const char *path)
{
    static struct mw_record unused;
    struct stat status;
    char start[16];
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;

    if (!file)
        return false;
    enum mw_decoding decoding =
        mw_record_decode(start, fread(start, 1, sizeof start, file), &unused);
    fclose(file);
    return decoding != MW_NOT_A_RECORD && decoding != MW_RECORD_EMPTY;
}

static int deliver(const struct request *request, const struct mw_report *report)
{
    bool to_file = request->output && strcmp(request->output, "-") != 0;
    FILE *out = to_file ? fopen(request->output, "we") : stdout;

    if (out) {
        request->write(out, report);
        bool has_failed = ferror(out);
        if (fclose(out) == 0 && !has_failed)
            return 0;
    }
    mw_complain("cannot write %s: %s", to_file ? request->output : "the report", strerror(errno));
    return MW_STATUS_NO_RESULT;
}

static int make_report(const struct request *request, struct mw_report *report)
{
    if (request->output && is_record(request->output))
        mw_refuse("report", "%s is a record, and the output would replace it", request->output);
    for (size_t i = 0; i < request->path_count; i++)
        mw_report_add_path(report, request->paths[i]);

    /* The text has them itself. */
    if (!report->member_count || request->format || request->output) {
        for (size_t i = 0; i < mw_min(report->problem_count, MW_SHOWN_PROBLEMS); i++)
            mw_complain("%s: %s", report->problems[i].path, report->problems[i].what);
        if (report->problem_count > MW_SHOWN_PROBLEMS)
            mw_complain("and %zu more such files", report->problem_count - MW_SHOWN_PROBLEMS);
    }
    if (!report->member_count)
        return MW_STATUS_NO_RESULT;

    mw_report_find_runs(report);
    size_t run = request->run ? strtoull(request->run, NULL, 10) : report->run_count;
    if (run > report->run_count) {
        mw_complain("there is no run %s: the latest is run %zu", request->run, report->run_count);
        return MW_STATUS_USAGE;
    }
    mw_report_keep_run(report, run);
    mw_report_examine(report);
    return deliver(request, report);
}

int mw_report_command(char **arguments)
{
    struct request request = parse(arguments);
    struct mw_report report;

    mw_on_no_memory(MW_STATUS_NO_RESULT, "out of memory. Name fewer records at a time.");
    mw_report_start(&report);
    int status = make_report(&request, &report);
    mw_report_free(&report);
    free(request.paths);
    return status;
}
