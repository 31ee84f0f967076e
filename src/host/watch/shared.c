#include "host/watch/shared.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/process.h"
#include "base/signals.h"
#include "base/stack_room.h"
#include "base/system.h"
#include "board/names.h"
#include "host/watch/holders.h"
#include "host/watch/sampler.h"
#include "stack/place.h"

enum { TMPFS = 0x01021994, STACK_NEEDED = 48 << 10 };

static struct mw_host_failure failure;
static struct mw_place asker;
static _Atomic(pid_t) told_by; /* it also guards the two above */

static void tell(void *unused)
{
    (void)unused;
    mw_identify_failure(&failure);
    mw_name_own_place(&asker, &failure.asker);
    mw_own_holders(MW_BY_SHARED, failure.holders, MW_COUNT(failure.holders));
    mw_say_host_verdict(&failure);
}

/* `path` is that of a file in it, which is cut down to the folder. */
static void tell_if_full(char *path, uint64_t request, uintptr_t address)
{
    char *slash = strrchr(path, '/');
    struct statfs system;

    if (!slash || slash == path)
        return;
    *slash = '\0';
    if (statfs(path, &system) != 0 || system.f_type != TMPFS || !system.f_blocks ||
        system.f_bavail * (uint64_t)system.f_bsize >= mw_max(request, 1) ||
        atomic_exchange(&told_by, getpid()) == getpid())
        return;
    failure = (struct mw_host_failure){
        .limit_kind = MW_SHARED_FOLDER,
        .limit = system.f_blocks * (uint64_t)system.f_bsize,
        .used = (system.f_blocks - system.f_bavail) * (uint64_t)system.f_bsize,
        .request = request,
    };
    mw_copy_text(failure.folder, sizeof failure.folder, path);
    mw_place_here(&asker, address);
    mw_on_a_large_stack(tell, NULL);
}

/* PyTorch's workers have a handler that gives up, so this does not wait to see what follows. */
static bool on_bus_error(const struct mw_fault *fault)
{
    static struct mw_mapping mapping;
    static atomic_bool is_busy;

    if (fault->is_new && fault->code == BUS_ADRERR && !atomic_exchange(&is_busy, true)) {
        if (mw_find_mapping(0, fault->address, &mapping))
            tell_if_full(mapping.path, 0, fault->instruction);
        is_busy = false;
    }
    return false;
}

enum backing { NOT_MEMORY = 1, MEMORY, MEMORY_WITH_A_SIZE, BACKINGS };

/* Remembered for each device, since a file server would be asked each time. A GPU's device files
 * are on a tmpfs too. */
static enum backing backing_of(int file)
{
    static _Atomic(uint64_t) known[13];
    struct statfs system;
    struct stat status;

    if (mw_has_own_filter || fstat(file, &status) != 0 || !S_ISREG(status.st_mode))
        return NOT_MEMORY;
    _Atomic(uint64_t) *slot = &known[status.st_dev % MW_COUNT(known)];
    uint64_t entry = *slot;
    if (entry && entry / BACKINGS == status.st_dev)
        return entry % BACKINGS;
    enum backing backing = fstatfs(file, &system) != 0 || system.f_type != TMPFS ? NOT_MEMORY
                           : system.f_blocks ? MEMORY_WITH_A_SIZE
                                             : MEMORY;
    *slot = status.st_dev * BACKINGS + backing;
    return backing;
}

void mw_shared_note_mapping(void *pages, size_t size, int file, const void *caller)
{
    MW_KEEP_ERRNO;
    enum backing backing = !mw_sampler_is_on ? NOT_MEMORY : file < 0 ? MEMORY : backing_of(file);

    if (backing == NOT_MEMORY)
        return;
    if (backing == MEMORY_WITH_A_SIZE)
        mw_signals_observe(SIGBUS, on_bus_error);
    mw_sampler_note(pages, mw_round_up(size, (uint64_t)getpagesize()), MW_SHARED_MEMORY, false,
                    caller);
}

static MW_NOINLINE void find_file_and_tell(int file, size_t request, const void *caller)
{
    struct mw_text link = {0}, path = {0};

    mw_text_add(&link, "/proc/self/fd/%d", file);
    if (readlink(link.chars, path.chars, sizeof path.chars - 1) > 0)
        tell_if_full(path.chars, request, (uintptr_t)caller - 1);
}

void mw_shared_note_no_space(int file, size_t request, const void *caller)
{
    MW_KEEP_ERRNO;

    if (mw_sampler_is_on && !mw_has_own_filter && mw_stack_has_room(STACK_NEEDED))
        find_file_and_tell(file, request, caller);
}
