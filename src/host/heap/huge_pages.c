#include "host/heap/huge_pages.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/bits.h"
#include "base/system.h"

/* Each run of promoted pages is a mapping of its own, and the kernel allows a process few. */
enum { MOST_RUNS = 2048, SMALLEST_PAGE = 4096 };

static struct mw_bits promoted;
static size_t runs;
static bool unsupported;

static bool is_filled(uintptr_t start)
{
    unsigned char resident[MW_HUGE_PAGE / SMALLEST_PAGE];
    size_t pages = MW_HUGE_PAGE / (size_t)getpagesize(), count = 0;

    if (syscall(SYS_mincore, start, MW_HUGE_PAGE, resident) != 0)
        return false;
    for (size_t i = 0; i < pages; i++)
        count += resident[i] & 1;
    return count >= pages - pages / 8;
}

void mw_huge_pages_promote(uintptr_t heap, uintptr_t start, uintptr_t end)
{
    if (unsupported || !mw_bits_reserve(&promoted, (end - heap) / MW_HUGE_PAGE + 2))
        return;
    for (uintptr_t at = start & -MW_HUGE_PAGE; at < end; at += MW_HUGE_PAGE) {
        size_t page = (at - heap) / MW_HUGE_PAGE;
        if (mw_bits_test(&promoted, page))
            continue;
        size_t joined =
            (page && mw_bits_test(&promoted, page - 1)) + (size_t)mw_bits_test(&promoted, page + 1);
        if ((!joined && runs == MOST_RUNS) || !is_filled(at))
            continue;
        if (!mw_advise((void *)at, MW_HUGE_PAGE, MADV_HUGEPAGE)) {
            unsupported = true;
            return;
        }
        mw_bits_fill(&promoted, page, page + 1, true);
        runs = runs + 1 - joined;
        /* Small pages stay in place until they are dropped, or the kernel gets round to them. */
        if (at >= start && at + MW_HUGE_PAGE <= end)
            mw_advise((void *)at, MW_HUGE_PAGE, MADV_DONTNEED);
    }
}

void mw_huge_pages_restore(uintptr_t heap, uintptr_t start, uintptr_t end)
{
    size_t first = (start - heap) / MW_HUGE_PAGE;

    for (size_t below = mw_min((end - heap) / MW_HUGE_PAGE, promoted.capacity); below > first;) {
        size_t to = mw_bits_end_of_last(&promoted, first, below, true);
        below = mw_bits_end_of_last(&promoted, first, to, false);
        if (below < to)
            mw_advise((void *)(heap + below * MW_HUGE_PAGE), (to - below) * MW_HUGE_PAGE,
                      MADV_HUGEPAGE);
    }
}
