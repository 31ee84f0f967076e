#include "tensors/book.h"

#include <string.h>

enum { MOST_ORIGINS = 4096, EXACT_BITS = 8192, RANGE_BITS = 8192 };
#define LARGEST_SMALL MW_MIB

static bool has_bit(const uint8_t *bits, uint64_t at)
{
    return bits[at / 8] >> at % 8 & 1;
}

static void set_bit(uint8_t *bits, uint64_t at)
{
    bits[at / 8] |= (uint8_t)(1U << at % 8);
}

static uint64_t exact_bit(uint64_t size)
{
    return (size * UINT64_C(0x9e3779b97f4a7c15) >> 40) % EXACT_BITS;
}

static uint64_t range_bit(uint64_t size)
{
    return EXACT_BITS + mw_min(size / MW_MIB, RANGE_BITS - 1);
}

bool mw_book_has_weight_of(const struct mw_book *book, uint64_t size)
{
    return has_bit(book->weight_sizes, exact_bit(size));
}

bool mw_book_is_like_a_weight(const struct mw_book *book, uint64_t size)
{
    return has_bit(book->weight_sizes, size > LARGEST_SMALL ? range_bit(size) : exact_bit(size));
}

static void note_weight(struct mw_book *book, uint64_t size, const struct mw_birth *birth)
{
    struct mw_builds *builds = &book->builds;
    /* In a notebook, each run of a cell is a file of its own. */
    bool starts_alike = size == builds->first_size && birth->module == builds->first_module;
    bool has_failed = builds->failed == builds->number + 1;
    bool is_again = (birth->caller && has_bit(builds->callers, birth->caller)) ||
                    (starts_alike && (builds->was_trained || has_failed));

    if (!builds->first_size || (is_again && (builds->was_used || has_failed))) {
        builds->number++;
        builds->was_used = builds->was_trained = false;
        builds->first_size = size;
        builds->first_module = birth->module;
    }
    /* A line that begins after the model was used adds to it, as a conversion does. */
    if (!builds->was_used)
        set_bit(builds->callers, birth->caller);
    set_bit(book->weight_sizes, exact_bit(size));
    for (uint64_t near = size - MW_MIB; size > LARGEST_SMALL && near <= size + MW_MIB;
         near += MW_MIB)
        set_bit(book->weight_sizes, range_bit(near));
}

struct kind {
    enum mw_tensor_class tensor_class;
    enum mw_scaling scaling;
};

static struct kind kind_of(const struct mw_book *book, uint64_t size, const struct mw_birth *birth)
{
    if (birth->marks & (MW_FOR_A_LIBRARY | MW_FROM_A_FILE))
        return (struct kind){MW_OTHER_TENSORS, MW_FIXED};
    switch (birth->work) {
    case MW_FORWARD:
        return (struct kind){MW_ACTIVATIONS,
                             birth->marks & MW_FOR_AUTOCAST ? MW_EITHER : MW_SCALED};
    case MW_BACKWARD:
        if (!book->sums.now[MW_PARAMETERS] || mw_book_is_like_a_weight(book, size))
            return (struct kind){MW_GRADIENTS, MW_FIXED};
        return (struct kind){MW_ACTIVATIONS, MW_SCALED};
    case MW_STEPPING:
        return (struct kind){MW_OPTIMIZER_STATE, MW_STATE};
    case MW_BUILDING:
        return (struct kind){MW_PARAMETERS, MW_FIXED};
    default:
        /* What follows a forward pass is the loss. */
        return (struct kind){book->work == MW_FORWARD ? MW_ACTIVATIONS : MW_OTHER_TENSORS,
                             MW_SCALED};
    }
}

/* A gradient or a state is what outlives the spell that made it. */
static struct kind kind_at_death(const struct mw_book *book, const struct mw_tensor *tensor,
                                 enum mw_work work)
{
    bool is_temporary = tensor->spell == book->spell && tensor->work == work;

    if (is_temporary && tensor->tensor_class == MW_GRADIENTS)
        return (struct kind){MW_ACTIVATIONS, book->sums.now[MW_PARAMETERS] ? MW_EITHER : MW_SCALED};
    if (is_temporary && tensor->tensor_class == MW_OPTIMIZER_STATE)
        return (struct kind){MW_OTHER_TENSORS, MW_FIXED};
    return (struct kind){tensor->tensor_class, tensor->scaling};
}

static struct mw_origin *origin_of(struct mw_book *book, uint32_t site, uint32_t module)
{
    uint64_t key = (uint64_t)site << 32 | module;
    struct mw_origin *origin = mw_table_find(&book->origins, key);

    if (MW_LIKELY(origin))
        return origin;
    if (module && book->origins.count >= MOST_ORIGINS)
        return origin_of(book, site, 0);
    book->origins.record_size = sizeof *origin;
    book->tensors.record_size = sizeof(struct mw_tensor);
    if ((origin = mw_table_add(&book->origins, key)))
        *origin = (struct mw_origin){origin->node, site, module, {book->peak_serial, {0}, {0}}};
    return origin;
}

MW_INLINE struct mw_sums *about_to_change(const struct mw_book *book, struct mw_sums *sums)
{
    if (sums->peak_serial != book->peak_serial) {
        sums->peak_serial = book->peak_serial;
        memcpy(sums->at_peak, sums->now, sizeof sums->now);
    }
    return sums;
}

static void begin_step(struct mw_book *book, const struct mw_birth *birth, mw_clock *clock)
{
    const uint64_t *now = book->sums.now;
    uint64_t carried = now[MW_ACTIVATIONS] + now[MW_OTHER_TENSORS] +
                       mw_excess(now[MW_GRADIENTS], now[MW_PARAMETERS]);

    book->handed_on = book->from_forward;
    mw_steps_begin(&book->steps, birth, book->level, carried, clock());
}

static void note_work(struct mw_book *book, const struct mw_birth *birth)
{
    if (birth->work == MW_ELSEWHERE || birth->work == book->work)
        return;
    book->work = birth->work;
    book->spell++;
    book->builds.was_used |= birth->work == MW_FORWARD;
    book->builds.was_trained |= birth->work == MW_BACKWARD;
}

void mw_book_add(struct mw_book *book, uint64_t address, uint64_t size, struct mw_birth birth,
                 mw_clock *clock)
{
    /* A closure that the optimizer calls computes its loss with autograd on. */
    if (birth.work == MW_STEPPING && birth.grad_is_on && book->work == MW_FORWARD)
        birth.work = MW_ELSEWHERE;
    if (MW_UNLIKELY(mw_table_find(&book->tensors, address)))
        mw_book_drop(book, address, MW_ELSEWHERE);

    struct mw_origin *origin = origin_of(book, birth.site, birth.module);
    struct mw_tensor *tensor = origin ? mw_table_add(&book->tensors, address) : NULL;
    if (!tensor)
        return;
    if (mw_steps_is_new(&book->steps, &birth))
        begin_step(book, &birth, clock);
    if (birth.work == MW_BUILDING)
        note_weight(book, size, &birth);
    note_work(book, &birth);

    struct kind kind = kind_of(book, size, &birth);
    about_to_change(book, &book->sums)->now[kind.tensor_class] += size;
    about_to_change(book, &origin->sums)->now[kind.tensor_class] += size;
    book->level += size;
    book->from_forward += birth.work == MW_FORWARD;
    *tensor = (struct mw_tensor){
        .node = tensor->node,
        .size = size,
        .serial = ++book->serial,
        .origin = origin,
        .step = book->steps.number,
        .event = mw_steps_note_birth(&book->steps, &birth, size, kind.scaling, book->level),
        .spell = book->spell,
        .build = book->builds.number,
        .tensor_class = (uint8_t)kind.tensor_class,
        .scaling = (uint8_t)kind.scaling,
        .work = (uint8_t)birth.work,
        .marks = (uint8_t)birth.marks,
    };
    if (book->level > book->high_level) {
        book->high_level = book->level;
        memcpy(book->high, book->sums.now, sizeof book->high);
    }
    if (book->level > book->peak) {
        book->peak = book->level;
        book->peak_serial = book->serial;
        book->peak_ms = clock();
    }
}

MW_INLINE void take_out(const struct mw_book *book, struct mw_sums *sums,
                        const struct mw_tensor *tensor, enum mw_tensor_class at_death)
{
    about_to_change(book, sums)->now[tensor->tensor_class] -= tensor->size;
    if (tensor->serial <= book->peak_serial) {
        sums->at_peak[tensor->tensor_class] -= tensor->size;
        sums->at_peak[at_death] += tensor->size;
    }
}

void mw_book_drop(struct mw_book *book, uint64_t address, enum mw_work work)
{
    struct mw_tensor *tensor = mw_table_find(&book->tensors, address);

    if (!tensor)
        return;
    struct kind kind = kind_at_death(book, tensor, work);
    take_out(book, &book->sums, tensor, kind.tensor_class);
    take_out(book, &tensor->origin->sums, tensor, kind.tensor_class);
    book->level -= tensor->size;
    book->from_forward -= tensor->work == MW_FORWARD;
    mw_steps_note_death(&book->steps, tensor->step, tensor->event, tensor->size, kind.scaling);
    mw_table_remove(&book->tensors, tensor);
}

void mw_book_note_failure(struct mw_book *book, enum mw_work work)
{
    if (work == MW_BUILDING)
        book->builds.failed = book->builds.number + 1;
    else
        mw_steps_note_failure(&book->steps, work);
}

const char *mw_book_verify(const struct mw_book *book)
{
    uint64_t tensors[MW_CLASSES] = {0}, now[MW_CLASSES] = {0}, at_peak[MW_CLASSES] = {0};

    for (const struct mw_tensor *at = NULL; (at = mw_table_next(&book->tensors, at));)
        tensors[at->tensor_class] += at->size;
    for (const struct mw_origin *at = NULL; (at = mw_table_next(&book->origins, at));) {
        for (int i = 0; i < MW_CLASSES; i++) {
            now[i] += at->sums.now[i];
            at_peak[i] += mw_sums_at_peak(book, &at->sums)[i];
        }
    }
    if (mw_sum_of_classes(now) != book->level || memcmp(tensors, now, sizeof now) != 0 ||
        memcmp(book->sums.now, now, sizeof now) != 0)
        return "sums";
    if (mw_sum_of_classes(at_peak) != book->peak ||
        memcmp(mw_sums_at_peak(book, &book->sums), at_peak, sizeof at_peak) != 0)
        return "peak";
    return NULL;
}
