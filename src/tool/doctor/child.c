#include "tool/doctor/child.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/system.h"
#include "tool/common.h"

enum { POLL_MS = 5, DYING_MS = 1000 };

static const char last_step[] = "exiting";

struct watch {
    struct mw_exam *exam;
    struct mw_child child;
    struct mw_check step;
    uint64_t step_began_ms;
    struct mw_dispatch arriving;
    size_t arrived;
};

/* Both ends lie above the child's own numbers, even if our standard streams are closed. */
static bool open_pipe(int ends[2])
{
    int low[2];

    if (pipe(low) != 0)
        return false;
    for (int i = 0; i < 2; i++) {
        ends[i] = fcntl(low[i], F_DUPFD_CLOEXEC, MW_CHANNEL + 1);
        close(low[i]);
    }
    return ends[0] >= 0 && ends[1] >= 0 && fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0;
}

void mw_finish_child(struct mw_exam *exam)
{
    mw_begin_step(exam, MW_TOPIC_COUNT, last_step, MW_REPORT_IT);
    exit(0);
}

static _Noreturn void be_the_child(struct mw_exam *exam, void (*work)(struct mw_exam *),
                                   int channel, int output)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    exam->channel = dup2(channel, MW_CHANNEL);
    work(exam);
    mw_finish_child(exam);
}

static void take_dispatch(struct watch *watch)
{
    struct mw_exam *exam = watch->exam;
    struct mw_check *check = &watch->arriving.check;

    exam->facts = watch->arriving.facts;
    if (!watch->arriving.is_step) {
        mw_add_check(exam, check);
        return;
    }
    watch->child.has_finished = check->topic == MW_TOPIC_COUNT;
    if (watch->child.has_finished)
        check->topic = watch->step.topic;
    watch->step = *check;
    watch->step_began_ms = mw_milliseconds();
}

static void read_channel(struct watch *watch, int channel)
{
    ssize_t length;

    while ((length = read(channel, (char *)&watch->arriving + watch->arrived,
                          sizeof watch->arriving - watch->arrived)) > 0) {
        watch->arrived = (watch->arrived + length) % sizeof watch->arriving;
        if (!watch->arrived)
            take_dispatch(watch);
    }
}

/* One read at a time, so that a child that never stops printing still runs out of time. */
static void read_output(struct mw_child *child, int output)
{
    char chunk[PIPE_BUF];
    ssize_t length = read(output, chunk, sizeof chunk);

    if (length > 0)
        strncat(child->said, chunk, mw_min(length, sizeof child->said - 1 - strlen(child->said)));
}

/* Returns false if a step took too long. The end of the pipes tells nothing: a program that the
 * driver started may hold them. */
static bool follow(struct watch *watch, pid_t pid, int channel, int output, int *status)
{
    struct pollfd pipes[] = {{.fd = channel, .events = POLLIN}, {.fd = output, .events = POLLIN}};

    watch->step_began_ms = mw_milliseconds();
    do {
        bool has_ended = waitpid(pid, status, WNOHANG) == pid;
        read_channel(watch, channel);
        read_output(&watch->child, output);
        if (has_ended)
            return true;
        poll(pipes, MW_COUNT(pipes), POLL_MS);
        for (size_t i = 0; i < MW_COUNT(pipes); i++)
            if (pipes[i].revents & POLLHUP)
                pipes[i].fd = -1;
    } while (mw_milliseconds() - watch->step_began_ms < watch->exam->patience_ms);
    return false;
}

/* A process that is stuck in the kernel's driver does not die, and is left behind. */
static void stop(pid_t pid)
{
    kill(pid, SIGKILL);
    for (int ms = 0; ms < DYING_MS && waitpid(pid, NULL, WNOHANG) == 0; ms += POLL_MS)
        poll(NULL, 0, POLL_MS);
}

static void note_bad_end(struct watch *watch, bool has_ended, int status)
{
    const char *said = watch->child.said;
    char fate[128];

    if (!has_ended)
        snprintf(fate, sizeof fate, "hung for %g s", (double)watch->exam->patience_ms / 1000);
    else if (WIFSIGNALED(status))
        snprintf(fate, sizeof fate, "died of signal %d (%s)", WTERMSIG(status),
                 strsignal(WTERMSIG(status)));
    else
        snprintf(fate, sizeof fate, "ended with status %d", WEXITSTATUS(status));
    mw_note(watch->exam, watch->step.topic, MW_FAILED, watch->step.remedy,
            "A test process %s while %.200s.%s%s", fate, watch->step.finding,
            *said ? " It said:\n" : "", said);
}

static void see_through(struct watch *watch, pid_t pid, int channel, int output)
{
    int status = 0;
    bool has_ended = follow(watch, pid, channel, output, &status);
    char *said = watch->child.said;

    if (!has_ended)
        stop(pid);
    for (size_t length = strlen(said); length && said[length - 1] == '\n';)
        said[--length] = '\0';
    watch->child.has_finished &= has_ended && status == 0;
    if (!watch->child.has_finished)
        note_bad_end(watch, has_ended, status);
}

struct mw_child mw_run_child(struct mw_exam *exam, enum mw_topic topic,
                             void (*work)(struct mw_exam *exam))
{
    struct watch watch = {.exam = exam, .step = {topic, MW_FAILED, "starting", MW_REPORT_IT}};
    int channel[2] = {-1, -1}, output[2] = {-1, -1};

    /* If it is ignored, the kernel discards the child's status. */
    signal(SIGCHLD, SIG_DFL);
    pid_t pid = open_pipe(channel) && open_pipe(output) ? fork() : -1;
    if (pid == 0)
        be_the_child(exam, work, channel[1], output[1]);
    if (pid < 0)
        mw_note(exam, topic, MW_FAILED, "Raise ulimit -u or ulimit -n, or end some processes.",
                "A test process could not be started: %s.", strerror(errno));
    close(channel[1]);
    close(output[1]);
    if (pid > 0)
        see_through(&watch, pid, channel[0], output[0]);
    close(channel[0]);
    close(output[0]);
    return watch.child;
}
