#include "board/digest.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/memory_file.h"
#include "base/process.h"
#include "base/system.h"
#include "base/text.h"
#include "board/names.h"

enum { PROBES = 32 };

/* The probes are spread unevenly, so that they do not all meet one column of an array. */
static uint64_t untouched_in(int pagemap, const struct mw_big_block *block)
{
    enum { PRESENT_OR_SWAPPED = 62 };
    uint64_t page = (uint64_t)getpagesize(), stretch = block->size / PROBES, absent = 0;

    for (uint64_t i = 0, entry; i < PROBES; i++) {
        uint64_t address = block->address + i * stretch + stretch / 64 * (i * 39 % 64);
        if (syscall(SYS_pread64, pagemap, &entry, sizeof entry, address / page * sizeof entry) <= 0)
            return UINT64_MAX;
        absent += !(entry >> PRESENT_OR_SWAPPED);
    }
    return block->weight / PROBES * absent;
}

void mw_measure_residence(uint64_t pid, const struct mw_board *board, struct mw_residence *out)
{
    int pagemap = mw_open_process_file(pid, "pagemap");

    for (unsigned i = 0; i < MW_BOARD_BIG_BLOCKS && pagemap >= 0; i++) {
        struct mw_big_block block = board->big_blocks[i];
        uint64_t untouched = block.address ? untouched_in(pagemap, &block) : UINT64_MAX;
        if (untouched != UINT64_MAX)
            out->blocks[i] = (struct mw_measured_block){block.address, block.made_ms, untouched};
    }
    if (pagemap >= 0)
        syscall(SYS_close, pagemap);
}

uint64_t mw_untouched_part(const struct mw_board *board, const struct mw_residence *residence,
                           unsigned block)
{
    const struct mw_measured_block *measured = &residence->blocks[block];
    const struct mw_big_block *now = &board->big_blocks[block];

    return measured->address == now->address && measured->made_ms == now->made_ms
               ? measured->untouched
               : 0;
}

static struct sum {
    uint64_t keys[5]; /* in the order of enum mw_order_by */
    uint64_t largest_key;
    unsigned largest; /* the site that stands for the line */
} sums[MW_BOARD_SITES];

static bool are_one_line(const struct mw_place *a, const struct mw_place *b)
{
    return a->line && a->line == b->line && strncmp(a->file, b->file, sizeof a->file) == 0;
}

static unsigned add_up(const struct mw_board *board, const struct mw_residence *residence,
                       enum mw_order_by order)
{
    unsigned count = 0;

    for (unsigned i = 0; i < mw_min(board->site_count, MW_BOARD_SITES); i++) {
        const struct mw_board_site *site = &board->sites[i];
        uint64_t keys[] = {site->bytes, site->at_peak, site->blocks, site->bytes,
                           site->kind == MW_SHARED_MEMORY ? site->bytes : 0};
        for (unsigned block = 0; block < MW_BOARD_BIG_BLOCKS; block++)
            if (board->big_blocks[block].site == i)
                keys[0] = mw_excess(keys[0], mw_untouched_part(board, residence, block));
        struct sum *sum = sums;
        while (sum < sums + count && !are_one_line(&board->sites[sum->largest].place, &site->place))
            sum++;
        if (sum == sums + count)
            sums[count++] = (struct sum){.largest = i};
        for (size_t key = 0; key < MW_COUNT(keys); key++)
            sum->keys[key] += keys[key];
        sum->largest = keys[order] > sum->largest_key ? i : sum->largest;
        sum->largest_key = mw_max(sum->largest_key, keys[order]);
    }
    return count;
}

void mw_digest(uint64_t pid, const struct mw_board *board, const struct mw_residence *residence,
               enum mw_order_by order, struct mw_host_holder *holders, unsigned capacity)
{
    unsigned count = add_up(board, residence, order);

    memset(holders, 0, capacity * sizeof *holders);
    for (struct mw_host_holder *holder = holders; holder < holders + capacity; holder++) {
        struct sum *best = sums;
        for (struct sum *sum = sums; sum < sums + count; sum++)
            best = sum->keys[order] > best->keys[order] ? sum : best;
        if (!count || !best->keys[order])
            break;
        const struct mw_board_site *site = &board->sites[best->largest];
        holder->now = best->keys[order >= MW_BY_ASKED ? order : MW_BY_NOW];
        holder->at_peak = best->keys[MW_BY_PEAK];
        holder->blocks = best->keys[MW_BY_BLOCKS];
        holder->kind = site->kind;
        mw_name_place(pid, &site->place, &holder->place);
        best->keys[order] = 0;
    }
}

const struct mw_board *mw_board_in(int file)
{
    struct stat status;

    if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_size != sizeof(struct mw_board))
        return NULL;
    const struct mw_board *board =
        (void *)syscall(SYS_mmap, NULL, sizeof *board, PROT_READ, MAP_SHARED, file, 0L);
    if (board == MAP_FAILED)
        return NULL;
    if (strncmp(board->magic, MW_BOARD_MAGIC, sizeof board->magic) == 0)
        return board;
    mw_board_close(board);
    return NULL;
}

const struct mw_board *mw_board_of(uint64_t pid)
{
    enum { DESCRIPTORS = 8 };

    for (int number = MW_FIRST_SPARE; number < MW_FIRST_SPARE + DESCRIPTORS; number++) {
        int file = mw_open_memory_file(pid, number, MW_BOARD_NAME);
        if (file < 0)
            continue;
        const struct mw_board *board = mw_board_in(file);
        syscall(SYS_close, file);
        if (board && board->start_ticks == mw_start_ticks(pid))
            return board;
        mw_board_close(board);
    }
    return NULL;
}

void mw_board_close(const struct mw_board *board)
{
    mw_unmap((void *)board, sizeof *board);
}
