#include "base/message.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/job.h"
#include "base/system.h"
#include "base/turns.h"

static int kept = -1;
static struct stat kept_identity;

void mw_keep_stderr(void)
{
    int saved = errno;

    if (fstat(STDERR_FILENO, &kept_identity) == 0)
        kept = mw_spare_descriptor(STDERR_FILENO);
    errno = saved;
}

static int destination(void)
{
    struct stat now;

    if (kept >= 0 && fcntl(STDERR_FILENO, F_GETFD) < 0 && fstat(kept, &now) == 0 &&
        now.st_dev == kept_identity.st_dev && now.st_ino == kept_identity.st_ino)
        return kept;
    return STDERR_FILENO;
}

/* Node.js and some launchers leave the pipe non-blocking, and many ranks can fill it. */
static bool await_room(int file)
{
    enum { LONGEST_WAIT_SECONDS = 1 };
    struct pollfd room = {.fd = file, .events = POLLOUT};

    return syscall(SYS_ppoll, &room, 1L, &(struct timespec){LONGEST_WAIT_SECONDS, 0}, NULL, 0L);
}

/* A reader that has gone away must not kill the job with SIGPIPE. */
static void write_without_sigpipe(const char *chars, size_t length)
{
    sigset_t pipe_only, before, pending;
    int file = destination();
    long result = 0;

    sigemptyset(&pipe_only);
    sigaddset(&pipe_only, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe_only, &before);
    sigpending(&pending);
    for (size_t done = 0; done < length;) {
        result = syscall(SYS_write, file, chars + done, length - done);
        if (result > 0)
            done += (size_t)result;
        else if (!result || !(errno == EINTR || (errno == EAGAIN && await_room(file))))
            break;
    }
    if (result < 0 && errno == EPIPE && !sigismember(&pending, SIGPIPE))
        syscall(SYS_rt_sigtimedwait, &pipe_only, NULL, &(struct timespec){0}, _NSIG / 8);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* Whole lines, for one write. A pipe keeps this many bytes clear of other ranks' writes. */
struct batch {
    size_t length;
    char chars[PIPE_BUF];
};

static void add_lines(struct batch *batch, const char *prefix, const char *lines)
{
    size_t most = sizeof batch->chars - strlen(prefix) - 1;

    while (*lines) {
        size_t span = strcspn(lines, "\n"), shown = mw_min(span, most);
        if (batch->length + shown > most) {
            write_without_sigpipe(batch->chars, batch->length);
            batch->length = 0;
        }
        char *end = mempcpy(stpcpy(batch->chars + batch->length, prefix), lines, shown);
        *end++ = '\n';
        batch->length = (size_t)(end - batch->chars);
        lines += span + (lines[span] == '\n');
    }
}

enum { PREFIX_BYTES = 32 };

/* Not inlined, here and below: the program's thread may have a small stack. */
static MW_NOINLINE void choose_prefix(char prefix[PREFIX_BYTES], int64_t rank)
{
    struct mw_text text = {0};

    mw_text_add(&text, "memweir: ");
    if (rank >= 0)
        mw_text_add(&text, "[rank %ld] ", rank);
    mw_copy_text(prefix, PREFIX_BYTES, text.chars);
}

static MW_NOINLINE void print(const char *prefix, const char *lines, const char *footnote)
{
    struct batch batch = {0};

    add_lines(&batch, prefix, lines);
    add_lines(&batch, prefix, footnote);
    write_without_sigpipe(batch.chars, batch.length);
}

/* A rank that nobody hears must not take the turn of one that is heard. */
static bool is_heard(void)
{
    struct stat status;

    return fstat(destination(), &status) == 0 &&
           !(S_ISCHR(status.st_mode) && status.st_rdev == makedev(1, 3)); /* /dev/null */
}

void mw_say_about(const struct mw_text *text, const char *subject)
{
    MW_KEEP_ERRNO;
    int64_t rank = mw_rank();
    char prefix[PREFIX_BYTES];
    /* Rank 0 needs no turn: its log is often the only one that is read. */
    enum mw_turn turn = subject && rank > 0 && is_heard() ? mw_take_turn(subject) : MW_TURN;

    if (turn == MW_NO_TURN)
        return;
    choose_prefix(prefix, rank);
    print(prefix, text->chars,
          turn == MW_LAST_TURN ? "  (further ranks with this notice will not repeat it)" : "");
}

void mw_say_always(const struct mw_text *text)
{
    mw_say_about(text, NULL);
}

void mw_say_text(const struct mw_text *text)
{
    mw_say_about(text, text->chars);
}

void mw_say(const char *format, ...)
{
    struct mw_text text = {0};
    va_list arguments;

    va_start(arguments, format);
    mw_text_add_list(&text, format, arguments);
    va_end(arguments);
    mw_say_text(&text);
}
