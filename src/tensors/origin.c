#include "tensors/origin.h"

#include <stdatomic.h>

#include "base/options.h"
#include "journal/own.h"
#include "journal/site_table.h"
#include "journal/sites.h"
#include "stack/hash.h"
#include "stack/python_objects.h"
#include "stack/python_roles.h"
#include "tensors/libtorch.h"

enum { NO_FRAME = 255, BACKWARDS_A_LOOK = 256 };

/* What a whole stack means. The depths count skimmed frames. */
union meaning {
    struct {
        uint16_t site, caller;
        uint8_t work, marks, own_depth, module_depth;
    };
    uint64_t word;
};

/* Shared without a lock: `check` is of the stack and of `meaning`, so a torn entry is a miss. */
static struct memo {
    _Atomic(uint64_t) check, meaning;
} memos[8192];

/* A hash of a type's name, and in its low bits the offset of that in the strings. */
static _Atomic(uint64_t) module_names[1024];

static uint8_t depth_of(const struct mw_python_skim *skim, uintptr_t frame)
{
    for (unsigned depth = 0; depth < skim->count; depth++)
        if (skim->frames[depth] == frame)
            return (uint8_t)depth;
    return NO_FRAME;
}

static bool is_of_a_module(const struct mw_python_walk *walk)
{
    uintptr_t self = mw_python_self(walk->frame);

    return self && mw_python_is_a(self, "Module");
}

/* False if the frame says nothing of it. */
static bool work_of(const struct mw_python_walk *walk, uint32_t traits, enum mw_work *work)
{
    if (traits & MW_IN_MODEL)
        *work = MW_FORWARD;
    else if (traits & (MW_IN_DDP | MW_IN_CLOSURE))
        *work = MW_ELSEWHERE;
    else if (traits & MW_IN_OPTIMIZER)
        *work = MW_STEPPING;
    else if (traits & MW_IN_LOADING ? !(traits & MW_READS_A_FILE)
                                    : traits & MW_IN_CONSTRUCTOR && is_of_a_module(walk))
        *work = MW_BUILDING;
    else
        return false;
    return true;
}

/* The innermost frame of the highest rank among those that it has been shown. */
struct choice {
    int rank;
    struct mw_python_walk walk;
};

static void show(struct choice *choice, const struct mw_python_walk *walk, int rank)
{
    if (rank > choice->rank)
        *choice = (struct choice){rank, *walk};
}

static uint16_t site_of(const struct choice *choice)
{
    bool has_one = choice->rank >= 0 && mw_config.stacks != MW_STACKS_OFF;

    return has_one ? (uint16_t)mw_site_of_line(&choice->walk) : 0;
}

/* The innermost frame that says what the work is decides it. */
static MW_COLD union meaning learn(const struct mw_python_skim *skim)
{
    union meaning meaning = {.module_depth = NO_FRAME};
    struct choice own = {.rank = -1}, caller = own;
    struct mw_python_walk walk;
    bool is_decided = false;
    uint32_t inner = 0; /* the traits up to that frame */

    for (mw_python_begin(&walk, mw_python_thread()); mw_python_step(&walk);) {
        struct mw_python_role role = mw_python_role(&walk);
        enum mw_work work = MW_ELSEWHERE;
        bool decides = work_of(&walk, role.traits, &work);
        inner |= is_decided ? 0 : role.traits;
        meaning.work = is_decided ? meaning.work : (uint8_t)work;
        is_decided |= decides;
        show(&own, &walk, (int)role.rank);
        show(&caller, &walk, (int)role.rank);
        if (work != MW_FORWARD && work != MW_BUILDING)
            continue;
        caller.rank = -1;
        if (work == meaning.work && meaning.module_depth == NO_FRAME && is_of_a_module(&walk))
            meaning.module_depth = depth_of(skim, walk.frame);
    }
    meaning.marks = (inner & MW_READS_A_FILE && meaning.work != MW_BUILDING ? MW_FROM_A_FILE : 0) |
                    (inner & MW_IN_KV_CACHE ? MW_FOR_KV_CACHE : 0) |
                    (inner & MW_IN_FOREACH ? MW_FOR_FOREACH : 0) |
                    (inner & MW_IN_DDP ? MW_FOR_A_LIBRARY : 0);
    meaning.site = site_of(&own);
    meaning.caller = site_of(&caller);
    meaning.own_depth = depth_of(skim, own.walk.frame);
    return meaning;
}

static uint64_t check_of(const struct mw_python_skim *skim, union meaning meaning)
{
    uint64_t own = meaning.own_depth < skim->count
                       ? mw_python_fingerprint(skim->frames[meaning.own_depth])
                       : 0;

    return mw_hash_word(skim->hash ^ own, meaning.word);
}

static union meaning meaning_of(const struct mw_python_skim *skim)
{
    struct memo *memo = &memos[skim->hash % MW_COUNT(memos)];
    union meaning meaning = {.word = atomic_load_explicit(&memo->meaning, memory_order_relaxed)};

    if (MW_LIKELY(atomic_load_explicit(&memo->check, memory_order_relaxed) ==
                  check_of(skim, meaning)))
        return meaning;
    meaning = learn(skim);
    atomic_store_explicit(&memo->meaning, meaning.word, memory_order_relaxed);
    atomic_store_explicit(&memo->check, check_of(skim, meaning), memory_order_relaxed);
    return meaning;
}

/* Remembered by content, since a type's address may come back as another's. */
static uint32_t name_of(uintptr_t module)
{
    const char *name = mw_python_type_name(module);
    uint64_t hash = mw_hash_bytes(0, name, strlen(name));
    _Atomic(uint64_t) *slot = &module_names[hash % MW_COUNT(module_names)];
    uint64_t entry = atomic_load_explicit(slot, memory_order_relaxed);

    if (MW_UNLIKELY((entry ^ hash) >= MW_STRING_BYTES)) {
        char text[MW_FUNCTION_BYTES];
        if (!mw_lock_unless_stuck(&mw_site_table_lock))
            return 0;
        mw_copy_text(text, sizeof text, name);
        entry = hash - hash % MW_STRING_BYTES + mw_site_string(mw_own_record(), text, true);
        mw_unlock(&mw_site_table_lock);
        atomic_store_explicit(slot, entry, memory_order_relaxed);
    }
    return entry % MW_STRING_BYTES;
}

/* Hints for the backward pass, whose threads run no Python. */
static _Atomic(uint32_t) last_caller, forward_spells;
static atomic_bool was_backward;

/* The line that waits in backward() is slow to find, and follows from the one that called the
 * model. */
static uint32_t site_of_backward(void)
{
    static _Atomic(uint16_t) sites[MW_MOST_SITES];
    static _Atomic(uint32_t) looked_at[MW_MOST_SITES];
    uint32_t caller = last_caller, now = forward_spells + BACKWARDS_A_LOOK;

    if (MW_UNLIKELY(now - looked_at[caller] >= BACKWARDS_A_LOOK)) {
        looked_at[caller] = now;
        sites[caller] = mw_config.stacks == MW_STACKS_OFF ? 0 : (uint16_t)mw_site_of_backward();
    }
    return sites[caller];
}

static void note_turn(const struct mw_birth *birth)
{
    if (birth->work == MW_BACKWARD && !was_backward)
        was_backward = true;
    if (birth->work != MW_FORWARD)
        return;
    if (was_backward) {
        was_backward = false;
        forward_spells++;
    }
    atomic_store_explicit(&last_caller, birth->caller, memory_order_relaxed);
}

void mw_origin_here(struct mw_birth *birth)
{
    struct mw_python_skim skim;

    *birth = (struct mw_birth){0};
    mw_python_skim(&skim);
    if (skim.count) {
        union meaning meaning = meaning_of(&skim);
        uintptr_t module = meaning.module_depth < skim.count
                               ? mw_python_self(skim.frames[meaning.module_depth])
                               : 0;
        *birth = (struct mw_birth){.work = meaning.work,
                                   .marks = meaning.marks,
                                   .site = meaning.site,
                                   .caller = meaning.caller,
                                   .module = module ? name_of(module) : 0,
                                   .signature = module * 31 + skim.innermost};
    }
    /* Gradient checkpointing runs modules again in there. */
    if (mw_libtorch_in_backward()) {
        birth->work = MW_BACKWARD;
        birth->site = birth->site ? birth->site : site_of_backward();
    } else {
        birth->grad_is_on = mw_libtorch_grad_is_on();
    }
    note_turn(birth);
}

bool mw_origin_is_optimizer(void)
{
    struct mw_python_skim skim;

    mw_python_skim(&skim);
    return skim.count && meaning_of(&skim).work == MW_STEPPING;
}

bool mw_origin_is_in_eval(void)
{
    struct mw_python_walk walk;
    uintptr_t outermost = 0;

    for (mw_python_begin(&walk, mw_python_thread()); mw_python_step(&walk);)
        if (mw_python_role(&walk).traits & MW_IN_MODEL && is_of_a_module(&walk))
            outermost = mw_python_self(walk.frame);
    return outermost && mw_python_attribute_is_false(outermost, "training");
}
