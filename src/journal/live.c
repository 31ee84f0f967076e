#include "journal/live.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/system.h"
#include "journal/own.h"
#include "record/codec.h"

enum { MEMFD_CLOEXEC = 1 };

/* Written only through the mapping: the program may close the descriptor and reuse its number. */
static void *summary;
static int file = -1;
static struct stat identity;
static bool tried;

static void open_summary(void)
{
    int first = (int)syscall(SYS_memfd_create, MW_LIVE_NAME, MEMFD_CLOEXEC);

    if (first < 0)
        return;
    file = mw_spare_descriptor(first);
    syscall(SYS_close, first);
    if (file < 0 || fstat(file, &identity) != 0 || !mw_may_write_file_of(MW_LARGEST_SUMMARY) ||
        syscall(SYS_ftruncate, file, (long)MW_LARGEST_SUMMARY) != 0)
        return;
    void *pages = (void *)syscall(SYS_mmap, NULL, (size_t)MW_LARGEST_SUMMARY,
                                  PROT_READ | PROT_WRITE, MAP_SHARED, file, 0L);
    summary = pages == MAP_FAILED ? NULL : pages;
}

void mw_live_publish(void)
{
    MW_KEEP_ERRNO;
    struct mw_record *record = mw_own_record();

    if (!tried)
        open_summary();
    tried = true;
    if (!record || !summary)
        return;
    mw_lock(&mw_record_lock);
    record->process.updated_ms = mw_elapsed_ms();
    mw_record_encode(record, MW_SUMMARY, summary);
    mw_unlock(&mw_record_lock);
}

void mw_live_after_fork(void)
{
    MW_KEEP_ERRNO;
    struct stat now;

    if (file >= 0 && fstat(file, &now) == 0 && now.st_dev == identity.st_dev &&
        now.st_ino == identity.st_ino)
        syscall(SYS_close, file);
    mw_unmap(summary, MW_LARGEST_SUMMARY);
    summary = NULL;
    file = -1;
    tried = false;
}
