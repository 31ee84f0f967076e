/* The tensors that live on one GPU, and what they were at the peak. It starts zeroed, and grows
 * with the number of live tensors only. The caller provides the locking. */
#pragma once

#include "base/table.h"
#include "tensors/steps.h"

/* `at_peak` is copied from `now` only when that first changes after a peak, so a new peak costs
 * nothing. Read it through mw_sums_at_peak(). */
struct mw_sums {
    uint64_t peak_serial; /* of the peak that `at_peak` is of */
    uint64_t now[MW_CLASSES], at_peak[MW_CLASSES];
};

/* One line and module. Keyed by both, and never removed. */
struct mw_origin {
    struct mw_table_node node;
    uint32_t site, module;
    struct mw_sums sums;
};

struct mw_tensor {
    struct mw_table_node node; /* keyed by its address */
    uint64_t size, serial;
    struct mw_origin *origin;
    uint32_t step, event;
    uint32_t spell, build;
    uint8_t tensor_class, scaling, work, marks;
};

struct mw_book {
    struct mw_table tensors, origins;
    struct mw_sums sums;
    uint64_t level, serial;
    uint64_t peak, peak_serial, peak_ms;
    uint64_t high_level, high[MW_CLASSES]; /* the most since the reader last zeroed the first */
    uint64_t from_forward;                 /* how many live tensors a forward pass made */
    uint64_t handed_on;                    /* the same, when this step began */

    /* A spell is a run of allocations for one kind of work. Those elsewhere do not end it. */
    enum mw_work work;
    uint32_t spell;

    /* A build is a model. The next begins when the same code makes weights after one was used. */
    struct mw_builds {
        uint32_t number;
        uint32_t failed; /* plus one, the last that ran out of memory half made */
        bool was_used, was_trained;
        uint64_t first_size;
        uint32_t first_module;
        uint8_t callers[MW_MOST_SITES / 8];
    } builds;

    uint8_t weight_sizes[2048]; /* a bit for each size, and for each range of large ones */
    struct mw_steps steps;
};

static inline const uint64_t *mw_sums_at_peak(const struct mw_book *book,
                                              const struct mw_sums *sums)
{
    return sums->peak_serial == book->peak_serial ? sums->at_peak : sums->now;
}

/* The time in milliseconds. It is asked for at a new step or peak only. */
typedef uint64_t mw_clock(void);

void mw_book_add(struct mw_book *book, uint64_t address, uint64_t size, struct mw_birth birth,
                 mw_clock *clock);

/* `work` need only tell a backward pass and an optimizer's step from the rest, and only while that
 * is the book's own `work`. An unknown address is ignored. */
void mw_book_drop(struct mw_book *book, uint64_t address, enum mw_work work);

/* An allocation for this work has failed for good. */
void mw_book_note_failure(struct mw_book *book, enum mw_work work);

bool mw_book_has_weight_of(const struct mw_book *book, uint64_t size);

/* Whether it may be a weight's size, given that PyTorch leaves up to 1 MiB on a large block. */
bool mw_book_is_like_a_weight(const struct mw_book *book, uint64_t size);

/* The name of the first broken invariant, or NULL:
 *   sums: the tensors add up to the level, by class and by origin
 *   peak: so do the classes at the peak */
const char *mw_book_verify(const struct mw_book *book);
