#include "host/check/guard.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/cgroup.h"
#include "base/lock.h"
#include "base/message.h"
#include "base/options.h"
#include "base/system.h"
#include "base/table.h"
#include "stack/hash.h"
#include "stack/place.h"

enum { POOL_PAGES = 1 << 20, MOST_PLACES = 1 << 13, ALIGNMENT = 16, FILLER = 0xa5 };

/* A guarded block takes some tens of microseconds, and a fault for each page. The pause that
 * follows it is in proportion. */
enum { PAUSE_MS = 20, BYTES_FOR_A_MS_MORE = 1 << 10 };
enum { MOST_SAMPLED = 2048, LARGEST_SAMPLED = 256 << 10 };

/* The latest keep their bytes, so that a program which uses one goes on as it would have. */
enum { KEPT_BLOCKS = 256, LARGEST_KEPT = 256 << 10 };

/* One for each page. All but `first` mean something only on a block's first page. */
struct page {
    uint32_t first; /* plus one, the first page of the block that it or its guard was last in */
    uint32_t size;
    uint16_t offset, made, freed;
    uint8_t state;
    bool is_reopened;
};

struct known_place {
    struct mw_table_node node;
    uint16_t number;
};

struct line {
    struct mw_table_node node;
    uint64_t live;
};

uintptr_t mw_guard_pool;
size_t mw_guard_pool_size;

/* Guards all below but the atomics. A signal handler may come on top of it. */
static struct mw_lock lock = {.rank = MW_RANK_ONLY_TRIED};
static MW_THREAD_LOCAL volatile bool is_inside;

static struct {
    struct page pages[POOL_PAGES];
    struct mw_place places[MOST_PLACES]; /* the first is for those that found no room */
    struct line *lines[MOST_PLACES];
    uint32_t kept[KEPT_BLOCKS];
} * book;
static struct mw_table known_places = {.record_size = sizeof(struct known_place)};
static struct mw_table lines = {.record_size = sizeof(struct line)};
static size_t page_size, page_count, cursor, kept_turn;
static uint64_t live, most_live, live_pages, most_pages, guarded, turned_away;
static _Atomic(uint64_t) next_sample_ms;

static bool enter(void)
{
    if (is_inside)
        return false;
    is_inside = true;
    return is_inside = mw_lock_unless_stuck(&lock);
}

static void leave(void)
{
    mw_unlock(&lock);
    is_inside = false;
}

static void *address_of(size_t page)
{
    return (void *)(mw_guard_pool + page * page_size);
}

static size_t pages_of(const struct page *first)
{
    return mw_max((first->offset + (size_t)first->size + page_size - 1) / page_size, 1);
}

static bool protect(size_t page, size_t count, int protection)
{
    return syscall(SYS_mprotect, address_of(page), count * page_size, protection) == 0;
}

/* Unlike mprotect, this lets the mapping merge with its neighbours. */
static void wipe(size_t page, size_t count)
{
    syscall(SYS_mmap, address_of(page), count * page_size, PROT_NONE,
            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0L);
}

/* Places are counted by their Python line, or else by themselves. */
static uint16_t number_of(const struct mw_place *place, uint64_t line_key)
{
    uint64_t key = mw_hash_word(line_key, place->address);
    struct known_place *known = mw_table_find(&known_places, key);

    if (known || known_places.count + 1 == MOST_PLACES)
        return known ? known->number : 0;
    line_key = line_key ? line_key : key;
    struct line *line = mw_table_find(&lines, line_key);
    if ((!line && !(line = mw_table_add(&lines, line_key))) ||
        !(known = mw_table_add(&known_places, key)))
        return 0;
    book->places[known_places.count] = *place;
    book->lines[known_places.count] = line;
    return known->number = (uint16_t)known_places.count;
}

/* NULL if another block has taken its first page since. */
static struct page *block_over(size_t page)
{
    struct page *first = book->pages[page].first ? &book->pages[book->pages[page].first - 1] : NULL;

    return first && first->first == book->pages[page].first &&
                   page <= (size_t)(first - book->pages) + pages_of(first)
               ? first
               : NULL;
}

/* A block that is kept has been freed within the last KEPT_BLOCKS, far from the cursor as a rule.
 */
static bool is_taken(const struct page *first)
{
    if (!first || first->state == MW_GUARD_LIVE || first->is_reopened)
        return first;
    for (size_t i = 0; i < KEPT_BLOCKS; i++)
        if (book->kept[i] == first->first)
            return true;
    return false;
}

/* Returns plus one, or 0. */
static size_t find_pages(size_t count)
{
    for (size_t run = 0, passed = 0; passed < page_count + count; passed++) {
        if (cursor == page_count)
            cursor = run = 0;
        run = is_taken(block_over(cursor++)) ? 0 : run + 1;
        if (run == count)
            return cursor - count + 1;
    }
    return 0;
}

/* One line, such as `import torch`, must not take all the room. */
static bool has_room(const struct line *line, size_t count)
{
    bool is_full = live + 1 > most_live || live_pages + count > most_pages;
    bool has_its_share = line->live >= mw_excess(most_live, live) / 4 + 1 ||
                         count > mw_excess(most_pages, live_pages) / 4 + 1;

    turned_away += is_full || has_its_share;
    return !is_full && !has_its_share;
}

static void *place_block(size_t size, size_t alignment, uint16_t made)
{
    size_t padded = mw_round_up(mw_max(size, 1), alignment);
    size_t count = (padded + page_size - 1) / page_size;
    size_t first = has_room(book->lines[made], count) ? find_pages(count + 1) : 0;

    if (!first || !protect(first - 1, count, PROT_READ | PROT_WRITE))
        return NULL;
    for (size_t i = 0; i <= count; i++)
        book->pages[first - 1 + i] = (struct page){.first = (uint32_t)first};
    struct page *page = &book->pages[first - 1];
    *page = (struct page){
        (uint32_t)first, (uint32_t)size, (uint16_t)(count * page_size - padded), made, 0,
        MW_GUARD_LIVE,   false};
    book->lines[made]->live++;
    live++;
    live_pages += count;
    guarded++;
    char *block = (char *)address_of(first - 1) + page->offset;
    memset(block + size, FILLER, padded - size);
    return block;
}

static bool is_due(size_t size)
{
    if (mw_config.guard == MW_GUARD_ALL)
        return size <= most_pages * page_size / 4;
    uint64_t now = mw_milliseconds(), due = next_sample_ms;
    uint64_t next = now + PAUSE_MS + size / BYTES_FOR_A_MS_MORE;
    return size <= LARGEST_SAMPLED && now >= due &&
           atomic_compare_exchange_strong(&next_sample_ms, &due, next);
}

static uint64_t take_place(struct mw_place *place, const void *caller)
{
    is_inside = true;
    uint64_t line_key = mw_place_here(place, (uintptr_t)caller - 1);
    is_inside = false;
    return line_key;
}

void *mw_guard_alloc(size_t size, size_t alignment, const void *caller)
{
    MW_KEEP_ERRNO;
    struct mw_place place;

    if (!mw_guard_pool_size || alignment > page_size || is_inside || !is_due(size))
        return NULL;
    uint64_t line_key = take_place(&place, caller);
    if (!enter())
        return NULL;
    bool was_complete = !turned_away;
    void *block = place_block(size, mw_max(alignment, ALIGNMENT), number_of(&place, line_key));
    bool has_news = was_complete && turned_away && mw_config.guard == MW_GUARD_ALL;
    leave();
    if (has_news)
        mw_say(
            "--guard=all has room for %lu blocks, so a line that keeps many gets no more guards.",
            most_live);
    return block;
}

static struct mw_guarded describe(const struct page *first)
{
    if (!first)
        return (struct mw_guarded){0};
    return (struct mw_guarded){first->state,
                               (uintptr_t)address_of(first->first - 1) + first->offset, first->size,
                               &book->places[first->made], &book->places[first->freed]};
}

struct mw_guarded mw_guard_find(const void *address)
{
    uintptr_t at = (uintptr_t)address;
    size_t page = (at - mw_guard_pool) / page_size;
    struct mw_guarded own = describe(block_over(page));
    struct mw_guarded next = describe(page + 1 < page_count ? block_over(page + 1) : NULL);
    bool is_past = !own.state || at >= own.start + own.size;

    return is_past && next.state && next.start > at &&
                   (!own.state || next.start - at < at - own.start - own.size)
               ? next
               : own;
}

static void close_pages(const struct page *first)
{
    if (pages_of(first) * page_size > LARGEST_KEPT) {
        wipe(first->first - 1, pages_of(first));
        return;
    }
    uint32_t *slot = &book->kept[kept_turn++ % KEPT_BLOCKS];
    const struct page *oldest = *slot ? &book->pages[*slot - 1] : NULL;
    if (oldest && !oldest->is_reopened)
        wipe(*slot - 1, pages_of(oldest));
    *slot = first->first;
    protect(first->first - 1, pages_of(first), PROT_NONE);
}

bool mw_guard_free(void *block, const void *caller, size_t *overrun)
{
    MW_KEEP_ERRNO;
    struct mw_place place;
    uint64_t line_key = is_inside ? 0 : take_place(&place, caller);

    *overrun = 0;
    /* A handler that has interrupted this file leaves the block as it is. */
    if (!enter())
        return true;
    struct page *first = block_over(((uintptr_t)block - mw_guard_pool) / page_size);
    bool is_live =
        first && first->state == MW_GUARD_LIVE && describe(first).start == (uintptr_t)block;
    if (is_live) {
        const unsigned char *end = (unsigned char *)block + first->size;
        for (size_t i = 0;
             end + i < (unsigned char *)address_of(first->first - 1 + pages_of(first)); i++)
            *overrun = end[i] == FILLER ? *overrun : i + 1;
        first->state = MW_GUARD_FREED;
        first->freed = number_of(&place, line_key);
    }
    if (is_live && !first->is_reopened) {
        book->lines[first->made]->live--;
        live--;
        live_pages -= pages_of(first);
        close_pages(first);
    }
    leave();
    return is_live;
}

/* Such a block counts as live for good, so that these too stay within the kernel's limit. */
bool mw_guard_reopen(const void *address)
{
    MW_KEEP_ERRNO;
    size_t page = ((uintptr_t)address - mw_guard_pool) / page_size;

    if (!enter())
        return false;
    struct page *first = block_over(page);
    bool is_guard = first && page == first->first - 1 + pages_of(first);
    bool is_open =
        first && protect(first->first - 1, pages_of(first) + is_guard, PROT_READ | PROT_WRITE);
    if (is_open && first->state == MW_GUARD_FREED && !first->is_reopened) {
        book->lines[first->made]->live++;
        live++;
        live_pages += pages_of(first);
    }
    if (is_open)
        first->is_reopened = true;
    leave();
    return is_open;
}

void mw_guard_describe_stats(struct mw_text *text)
{
    if (mw_guard_pool_size)
        mw_text_add(text, "  guard: %lu blocks were guarded, and %lu found no room\n", guarded,
                    turned_away);
    else if (mw_config.guard)
        mw_text_add(text, "  guard off: it needs memweir's malloc, and spare addresses\n");
}

static MW_THREAD_LOCAL bool fork_has_the_lock;

static void before_fork(void)
{
    fork_has_the_lock = enter();
}

static void after_fork(void)
{
    if (fork_has_the_lock)
        leave();
}

void mw_guard_start(void)
{
    static struct line other_lines;
    struct rlimit addresses = {RLIM_INFINITY, RLIM_INFINITY};

    getrlimit(RLIMIT_AS, &addresses);
    page_size = (size_t)getpagesize();
    page_count = mw_min(4 * MW_GIB, addresses.rlim_cur / 32) / page_size;
    /* A live block takes two mappings, and half of them are left to the program. */
    most_live = mw_config.guard == MW_GUARD_ALL
                    ? mw_excess(mw_proc_number("/proc/sys/vm/max_map_count", "") / 4, KEPT_BLOCKS)
                    : MOST_SAMPLED;
    most_pages = mw_min(mw_memory_limit() / 16 / page_size, page_count / 8);
    most_live = mw_min(most_live, most_pages);

    void *pool = (void *)syscall(SYS_mmap, NULL, page_count * page_size, PROT_NONE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0L);
    if (pool == MAP_FAILED || !(book = mw_map(sizeof *book)))
        return;
    book->lines[0] = &other_lines;
    pthread_atfork(before_fork, after_fork, after_fork);
    mw_guard_pool = (uintptr_t)pool;
    mw_guard_pool_size = page_count * page_size;
}
