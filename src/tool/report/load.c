/* Finds records and reads them. A file that cannot be used becomes a problem in the report. */
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "base/process.h"
#include "tool/report/words.h"

/* Leaves room for what later releases add. */
enum { MOST_BYTES_READ = 16 * MW_LARGEST_ENCODING };

void mw_report_start(struct mw_report *report)
{
    struct timespec now;
    struct utsname names;

    clock_gettime(CLOCK_REALTIME, &now);
    *report = (struct mw_report){
        .now = (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000,
        .scratch = mw_new_array(1, sizeof *report->scratch),
    };
    if (uname(&names) == 0)
        mw_copy_text(report->host, sizeof report->host, names.nodename);
    mw_read_boot_id(report->boot_id, sizeof report->boot_id);
}

static void add_problem(struct mw_report *report, const char *path, const char *what)
{
    *MW_APPEND(report->problems, report->problem_count) =
        (struct mw_problem){mw_new_string(path), mw_new_string(what)};
}

void mw_report_add_bytes(struct mw_report *report, const char *path, const void *bytes,
                         size_t length)
{
    static const char *const faults[] = {
        [MW_DECODED_TRUNCATED] = "it is cut short; the parts that are whole are used",
        [MW_DECODED_DAMAGED] = "it is damaged; the parts that are whole are used",
        [MW_RECORD_EMPTY] = "it is empty",
        [MW_NOT_A_RECORD] = "it is not a memweir record",
        [MW_RECORD_TOO_NEW] = "it is in a newer format; read it with the memweir that wrote it",
        [MW_RECORD_RUINED] = "it is cut short or damaged, and nothing of it can be used",
    };
    static char encoded[MW_LARGEST_ENCODING];
    enum mw_decoding decoding = mw_report_decode(report, bytes, length);

    if (decoding != MW_DECODED)
        add_problem(report, path, faults[decoding]);
    if (decoding != MW_DECODED && decoding != MW_DECODED_TRUNCATED &&
        decoding != MW_DECODED_DAMAGED)
        return;
    struct mw_member *member = MW_APPEND(report->members, report->member_count);
    member->path = mw_new_string(path);
    member->is_partial = decoding != MW_DECODED;
    /* Encoded afresh, which drops all that this release cannot use. */
    member->length = mw_record_encode(report->scratch, MW_WHOLE_RECORD, encoded);
    member->bytes = memcpy(mw_new_array(member->length, 1), encoded, member->length);
    mw_member_sum_up(member, report->scratch, report);
}

static void add_file(struct mw_report *report, const char *path)
{
    struct stat status;

    if (stat(path, &status) != 0) {
        add_problem(report, path, strerror(errno));
        return;
    }
    if (!S_ISREG(status.st_mode)) {
        add_problem(report, path,
                    S_ISDIR(status.st_mode) ? "it is a folder" : "it is not a regular file");
        return;
    }
    int file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (file < 0 || fstat(file, &status) != 0) {
        add_problem(report, path, strerror(errno));
        if (file >= 0)
            close(file);
        return;
    }
    size_t wanted = mw_min(status.st_size, MOST_BYTES_READ), length = 0;
    char *bytes = mw_new_array(wanted, 1);
    ssize_t got = 0;
    while (length < wanted && (got = read(file, bytes + length, wanted - length)) > 0)
        length += (size_t)got;
    if (got < 0)
        add_problem(report, path, strerror(errno));
    else
        mw_report_add_bytes(report, path, bytes, length);
    free(bytes);
    close(file);
}

/* Drafts are hidden, and so are the side files that macOS leaves in a copy. */
static int is_record_name(const struct dirent *entry)
{
    const char *suffix = strrchr(entry->d_name, '.');

    return entry->d_name[0] != '.' && suffix && strcmp(suffix, MW_RECORD_SUFFIX) == 0;
}

void mw_report_add_path(struct mw_report *report, const char *path)
{
    struct dirent **entries = NULL;
    struct stat status;

    if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode)) {
        add_file(report, path);
        return;
    }
    int count = scandir(path, &entries, is_record_name, alphasort);
    if (count <= 0)
        add_problem(report, path,
                    count ? strerror(errno)
                          : "it holds no records; memweir --record=DIR COMMAND makes them");
    for (int i = 0; i < count; i++) {
        char *file =
            mw_format("%s%s%s", path, path[strlen(path) - 1] == '/' ? "" : "/", entries[i]->d_name);
        add_file(report, file);
        free(file);
        free(entries[i]);
    }
    free(entries);
}

struct mw_finding *mw_report_add_finding(struct mw_report *report, enum mw_finding_kind kind,
                                         size_t first, size_t *members, size_t member_count,
                                         struct mw_words *words)
{
    struct mw_finding *finding = MW_APPEND(report->findings, report->finding_count);
    size_t kept = 0;

    mw_sort(members, member_count, sizeof *members, mw_rising);
    for (size_t i = 0; i < member_count; i++)
        if (!kept || members[i] != members[kept - 1])
            members[kept++] = members[i];
    if (kept > 1) {
        mw_text_add(mw_add_row(&words->facts, "seen in"), "%zu processes: ", kept);
        mw_add_members(&words->facts.text, report, members, kept);
        if (kind <= MW_FOUND_HOST_LIMIT)
            mw_text_add(&words->facts.text, "; this one was first");
    }
    *finding = (struct mw_finding){.kind = kind,
                                   .first = first,
                                   .members = members,
                                   .member_count = kept,
                                   .facts = words->facts,
                                   .diagnosis = mw_new_string(words->diagnosis.chars),
                                   .next_step = mw_new_string(words->next_step.chars)};
    return finding;
}

void mw_member_free(struct mw_member *member)
{
    free(member->path);
    free(member->bytes);
    free(member->cards);
}

void mw_report_free(struct mw_report *report)
{
    for (size_t i = 0; i < report->member_count; i++)
        mw_member_free(&report->members[i]);
    for (size_t i = 0; i < report->finding_count; i++) {
        free(report->findings[i].members);
        free(report->findings[i].diagnosis);
        free(report->findings[i].next_step);
    }
    for (size_t i = 0; i < report->problem_count; i++) {
        free(report->problems[i].path);
        free(report->problems[i].what);
    }
    free(report->members);
    free(report->findings);
    free(report->problems);
    free(report->scratch);
}
