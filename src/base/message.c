#include "base/message.h"

#include <errno.h>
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

enum { NOWHERE = -1 };

/* Zeroes for a closed descriptor. */
struct identity {
    dev_t device;
    ino_t inode;
};

static pid_t watcher; /* 0 until standard error is watched */
static struct identity meant, kept_identity;
static int kept = NOWHERE;

static struct identity identity_of(int file)
{
    MW_KEEP_ERRNO;
    struct stat status;

    return fstat(file, &status) == 0 ? (struct identity){status.st_dev, status.st_ino}
                                     : (struct identity){0};
}

static bool is_open_on(int file, struct identity wanted)
{
    struct identity found = identity_of(file);

    return (found.device || found.inode) && found.device == wanted.device &&
           found.inode == wanted.inode;
}

void mw_watch_stderr(void)
{
    if (!watcher)
        meant = identity_of(STDERR_FILENO);
    watcher = getpid();
}

void mw_note_stderr_redirected(void)
{
    /* A vfork child shares this memory, but not the descriptors. */
    if (watcher == getpid())
        meant = identity_of(STDERR_FILENO);
}

void mw_keep_stderr(void)
{
    kept_identity = identity_of(STDERR_FILENO);
    kept = mw_spare_descriptor(STDERR_FILENO);
}

/* login_tty and forkpty redirect inside libc, where it is not seen, and all three alike. */
static bool is_redirected_with_the_others(void)
{
    struct identity now = identity_of(STDERR_FILENO);

    return is_open_on(STDIN_FILENO, now) && is_open_on(STDOUT_FILENO, now);
}

/* Once the program has closed number 2, its next file or socket gets that number. */
int mw_message_descriptor(void)
{
    if (!watcher || is_open_on(STDERR_FILENO, meant) || is_redirected_with_the_others())
        return STDERR_FILENO;
    return is_open_on(kept, kept_identity) ? kept : NOWHERE;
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
    int file = mw_message_descriptor();
    long result = 0;

    if (file == NOWHERE)
        return;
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

    return fstat(mw_message_descriptor(), &status) == 0 &&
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
