#include "base/message.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/system.h"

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

/* A reader that has gone away must not kill the job with SIGPIPE. */
static void write_without_sigpipe(const char *chars, size_t length)
{
    sigset_t pipe_only, before, pending;
    long result;

    sigemptyset(&pipe_only);
    sigaddset(&pipe_only, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe_only, &before);
    sigpending(&pending);
    do
        result = syscall(SYS_write, destination(), chars, length);
    while (result < 0 && errno == EINTR);
    if (result < 0 && errno == EPIPE && !sigismember(&pending, SIGPIPE))
        syscall(SYS_rt_sigtimedwait, &pipe_only, NULL, &(struct timespec){0}, _NSIG / 8);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void mw_say_text(const struct mw_text *text)
{
    static const char prefix[] = "memweir: ";
    char out[sizeof text->chars + 512];
    size_t length = 0;
    int saved = errno;

    for (const char *line = text->chars; *line;) {
        size_t span = strcspn(line, "\n");
        if (length + sizeof prefix + span > sizeof out)
            break;
        memcpy(out + length, prefix, sizeof prefix - 1);
        length += sizeof prefix - 1;
        memcpy(out + length, line, span);
        length += span;
        out[length++] = '\n';
        line += span + (line[span] == '\n');
    }
    write_without_sigpipe(out, length);
    errno = saved;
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
