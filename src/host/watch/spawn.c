#include "host/watch/spawn.h"

#include <fcntl.h>
#include <gnu/libc-version.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/cgroup.h"
#include "base/fnv.h"
#include "base/message.h"
#include "base/objects.h"
#include "base/system.h"
#include "board/board.h"
#include "layout.h"

enum { STACK_BYTES = 64 << 10 };

static const char *library;

/* Both children share this thread's memory while it waits, and make only system calls. */
struct errand {
    struct mw_text launcher, pid, kills;
    struct sockaddr_un name;
    int messages, board;
    const char *failure;
    _Alignas(16) char stacks[2][STACK_BYTES];
};

void mw_spawn_start(void)
{
    struct mw_object self;

    if (mw_object_at(&library, &self) && strchr(self.path, '/'))
        library = self.path;
}

static bool find_launcher(struct mw_text *path)
{
    /* Only a build folder has the two side by side. */
    static const char *const folders[] = {".", MW_LAUNCHER_FOLDER};

    for (size_t i = 0; library && i < MW_COUNT(folders); i++) {
        mw_copy_text(path->chars, sizeof path->chars, library);
        path->length = *folders[i] == '/' ? 0 : (size_t)(strrchr(library, '/') + 1 - library);
        mw_text_add(path, "%s/memweir", folders[i]);
        if (syscall(SYS_faccessat, AT_FDCWD, path->chars, X_OK) == 0)
            return true;
    }
    return false;
}

/* A socket's abstract name is a lock that needs no file, and ends with its holder. */
static void choose_name(struct errand *errand, const struct stat *messages)
{
    struct mw_text text = {0};
    struct stat pids = {0};

    mw_read_file("/proc/self/cgroup", text.chars, sizeof text.chars);
    uint64_t hash = mw_fnv(MW_FNV_START, text.chars, strlen(text.chars));
    stat("/proc/self/ns/pid", &pids);
    mw_text_add(&text, "memweir-" MW_VERSION "-%u-%lx-%lx-%lx-%lx", geteuid(), hash, pids.st_ino,
                messages->st_dev, messages->st_ino);
    errand->name.sun_family = AF_UNIX;
    mw_copy_text(errand->name.sun_path + 1, sizeof errand->name.sun_path - 1, text.chars);
}

static int become_watcher(void *argument)
{
    struct errand *errand = argument;
    const char *words[] = {"memweir", MW_WATCH_COMMAND, errand->pid.chars, errand->kills.chars,
                           NULL};

    syscall(SYS_setsid);
    syscall(SYS_execve, errand->launcher.chars, words, (char *[]){NULL});
    errand->failure = "the launcher could not be started";
    return 1;
}

static bool move(int from, int to)
{
    return from == to ? syscall(SYS_fcntl, to, F_SETFD, 0) == 0
                      : syscall(SYS_dup3, from, to, 0) == to;
}

/* Its end has the watcher adopted, so that the program's own wait() never meets it. */
static int go_between(void *argument)
{
    struct errand *errand = argument;

    if (!move(errand->messages, STDERR_FILENO) || !move(errand->board, STDIN_FILENO))
        return 1;
    int claim = (int)syscall(SYS_socket, AF_UNIX, SOCK_STREAM, 0);
    if (claim >= 0 && syscall(SYS_bind, claim, &errand->name, sizeof errand->name) != 0 &&
        errno == EADDRINUSE) {
        errand->failure = NULL;
        return 0;
    }
    if (claim < 0 || !move(claim, STDOUT_FILENO))
        syscall(SYS_close, STDOUT_FILENO);
    errand->failure = NULL;
    if (clone(become_watcher, errand->stacks[1] + STACK_BYTES, CLONE_VM | CLONE_VFORK | SIGCHLD,
              errand) < 0)
        errand->failure = "no process could be started";
    return 0;
}

static const char *run(struct errand *errand)
{
    unsigned long all = ~0UL, mask;

    errand->failure = "no process could be started";
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &mask, sizeof mask);
    /* With no signal for its end, only a wait that asks for such children sees it. */
    int child = clone(go_between, errand->stacks[0] + STACK_BYTES, CLONE_VM | CLONE_VFORK, errand);
    if (child > 0)
        syscall(SYS_wait4, child, NULL, __WCLONE, NULL);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
    return errand->failure;
}

static const char *prepare_and_run(struct errand *errand)
{
    struct stat messages;
    uint64_t kills;

    /* Its clone() would overwrite this thread's cached ids. */
    if (strverscmp(gnu_get_libc_version(), "2.25") < 0)
        return "this glibc is older than 2.25";
    if (!find_launcher(&errand->launcher))
        return "the memweir command is not installed beside its library";
    mw_find_kill_count(&errand->kills);
    if (!mw_read_kill_count(errand->kills.chars, &kills))
        return "this kernel does not count its kills";
    if (fstat(errand->messages, &messages) != 0)
        return "standard error is closed";
    errand->kills.length = 0;
    mw_text_add(&errand->kills, "%lu", kills);
    mw_text_add(&errand->pid, "%d", getpid());
    choose_name(errand, &messages);
    return run(errand);
}

const char *mw_spawn_watcher(int board)
{
    struct errand *errand = mw_map(sizeof *errand);

    if (!errand)
        return "there was no memory to start a process";
    errand->messages = mw_message_descriptor();
    errand->board = board;
    const char *failure = prepare_and_run(errand);
    mw_unmap(errand, sizeof *errand);
    return failure;
}
