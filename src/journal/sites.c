#include "journal/sites.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "journal/own.h"
#include "journal/site_table.h"
#include "journal/symbols.h"
#include "stack/hash.h"
#include "stack/native.h"
#include "stack/python_roles.h"

enum {
    NATIVE_FRAMES_UNDER_PYTHON = 6,
    /* A static libcudart and unoptimised Thrust take a dozen frames, and until symbols are read
     * they cannot be told from the program's. Once the table is half full, fewer must do. */
    CALLERS_IN_A_KEY = 16,
    CALLERS_IN_A_SHORT_KEY = 6,
    MOST_FRAMES_OVER_BACKWARD = 32,
    STORED_TRAITS = MW_IN_MODEL | MW_IN_OPTIMIZER | MW_IN_LOADING | MW_BORROWED,
};

/* What a site is made from. With neither `line` nor `lent`, it is native. */
struct place {
    struct mw_native_stack native;
    uint32_t traits;
    uintptr_t thread;                  /* this thread's state, if it has Python frames */
    const struct mw_python_walk *line; /* at the frame to show: this thread's, or another's */
    bool is_of_tensor;
    const struct mw_frame *lent; /* the frame to show, from another site */
};

/* Hints for threads that run no Python. A state may have been freed. */
static _Atomic uint32_t last_python_site;
static _Atomic uintptr_t python_threads[4];

static atomic_bool has_met_torch;

static void remember_thread(uintptr_t thread)
{
    static atomic_uint turn;

    for (size_t i = 0; i < MW_COUNT(python_threads); i++)
        if (python_threads[i] == thread)
            return;
    python_threads[turn++ % MW_COUNT(python_threads)] = thread;
}

static uint64_t hash_name(uint64_t hash, struct mw_python_name name)
{
    return mw_hash_bytes(hash, name.chars, (size_t)name.length * name.width);
}

static uint64_t key_of(const struct place *place, unsigned callers)
{
    const struct mw_native_stack *native = &place->native;
    uint64_t key = mw_hash_word(mw_hash_word(0, native->framework), place->traits);

    if (place->line)
        return mw_hash_word(hash_name(hash_name(key, place->line->file), place->line->function),
                            mw_python_line(place->line));
    if (place->lent)
        return mw_hash_bytes(key, place->lent, sizeof *place->lent);
    for (unsigned i = 0; i < mw_min(native->count, native->first_caller + callers); i++)
        key = mw_hash_word(key, native->frames[i].hash);
    return key;
}

static struct mw_frame python_frame(struct mw_record *record, const struct mw_python_walk *walk,
                                    bool vital)
{
    struct mw_frame frame = {.kind = MW_PYTHON_FRAME, .line = mw_python_line(walk)};
    char text[MW_FILE_BYTES];

    mw_python_text(walk->file, text, MW_FILE_BYTES);
    frame.file = mw_site_string(record, text, vital);
    mw_python_text(walk->function, text, MW_FUNCTION_BYTES);
    frame.function = mw_site_string(record, text, vital);
    return frame;
}

/* If the frame to show lies too deep, the ones just inside it are left out. */
static void add_python_frames(struct mw_record *record, struct mw_site *site,
                              const struct place *place)
{
    struct mw_python_walk walk;

    mw_python_begin(&walk, place->thread);
    while (site->frame_count < MW_MOST_FRAMES - 1 && mw_python_step(&walk) &&
           walk.frame != place->line->frame)
        site->frames[site->frame_count++] = python_frame(record, &walk, false);
    site->own_frame = site->frame_count++;
    site->frames[site->own_frame] = python_frame(record, place->line, true);
    walk = *place->line;
    while (place->thread && site->frame_count < MW_MOST_FRAMES && mw_python_step(&walk))
        site->frames[site->frame_count++] = python_frame(record, &walk, false);
}

static bool fill(struct mw_record *record, struct mw_site *site, const struct place *place)
{
    const struct mw_native_stack *native = &place->native;
    bool is_native = !place->line && !place->lent;

    site->framework = native->framework;
    site->traits = place->traits;
    site->frame_count =
        is_native ? native->count : mw_min(native->count, NATIVE_FRAMES_UNDER_PYTHON);
    for (unsigned i = 0; i < site->frame_count; i++) {
        site->frames[i].file = mw_site_path(record, native->frames[i].path, is_native);
        site->frames[i].offset = native->frames[i].offset;
    }
    if (place->line) {
        add_python_frames(record, site, place);
    } else if (place->lent) {
        site->own_frame = site->frame_count++;
        site->frames[site->own_frame] = *place->lent;
    } else if (native->first_caller < native->count) {
        site->own_frame = native->first_caller;
    }
    return site->frames[site->own_frame].file;
}

static uint32_t site_of(struct mw_record *record, const struct place *place)
{
    uint64_t key = key_of(place, CALLERS_IN_A_KEY);
    uint32_t number = mw_site_find(key), count = mw_site_count(record);

    if (!number && count > MW_MOST_SITES / 2) {
        key = key_of(place, CALLERS_IN_A_SHORT_KEY);
        number = mw_site_find(key);
    }
    if (number || count >= (place->is_of_tensor ? MW_MOST_SITES / 4 * 3 : MW_MOST_SITES) ||
        !mw_lock_unless_stuck(&mw_site_table_lock))
        return number;
    number = mw_site_find(key);
    struct mw_site *site = number ? NULL : mw_site_draft(record);
    if (site && fill(record, site, place))
        number = mw_site_publish(record, key);
    mw_unlock(&mw_site_table_lock);
    return number;
}

/* Leaves `own` at the frame to show. False if the thread has none. */
static bool survey(uintptr_t thread, struct mw_python_walk *own, uint32_t *traits)
{
    struct mw_python_walk walk;
    int best = -1;

    for (mw_python_begin(&walk, thread); mw_python_step(&walk);) {
        struct mw_python_role role = mw_python_role(&walk);
        /* Some trainers run the whole step as a closure that the optimizer calls. */
        if (*traits & (MW_IN_CLOSURE | MW_IN_MODEL | MW_STARTS_BACKWARD))
            role.traits &= ~(uint32_t)MW_IN_OPTIMIZER;
        *traits |= role.traits;
        if ((int)role.rank > best) {
            best = (int)role.rank;
            *own = walk;
        }
    }
    *traits &= STORED_TRAITS;
    return best >= 0;
}

static bool reach_caller_of_backward(struct mw_python_walk *walk)
{
    if (!mw_python_step(walk) || !(mw_python_role(walk).traits & MW_STARTS_BACKWARD))
        return false;
    while (walk->steps < MOST_FRAMES_OVER_BACKWARD && mw_python_step(walk))
        if (mw_python_role(walk).rank == MW_USERS_OWN)
            return true;
    return false;
}

/* PyTorch's backward threads work for a Python thread that waits. 0 if none is seen waiting. */
static MW_NOINLINE uint32_t site_of_backward(struct mw_record *record, struct place *place)
{
    int memory = (int)syscall(SYS_openat, AT_FDCWD, "/proc/self/mem", O_RDONLY | O_CLOEXEC);
    struct mw_python_copies copies;
    struct mw_python_walk walk;
    uint32_t site = 0;

    if (memory < 0)
        return 0;
    place->line = &walk;
    for (size_t i = 0; i < MW_COUNT(python_threads) && !site; i++) {
        mw_python_begin_other(&walk, python_threads[i], memory, &copies);
        if (reach_caller_of_backward(&walk))
            site = site_of(record, place);
    }
    place->line = NULL;
    syscall(SYS_close, memory);
    return site;
}

static uint32_t borrowed_site(struct mw_record *record, struct place *place)
{
    const struct mw_site *lender = &record->sites[last_python_site];

    place->traits = MW_BORROWED;
    uint32_t site = place->native.has_libtorch ? site_of_backward(record, place) : 0;
    place->lent = &lender->frames[lender->own_frame];
    return site ? site : site_of(record, place);
}

uint32_t mw_site_here(void)
{
    MW_KEEP_ERRNO;
    static atomic_bool has_looked;
    struct mw_record *record = mw_own_record();
    struct place place = {0};
    struct mw_python_walk own;

    if (!record)
        return 0;
    mw_native_stack(&place.native);
    if (place.native.has_torch_allocator)
        has_met_torch = true;
    if (!has_looked || place.native.has_libpython) {
        mw_python_look();
        has_looked = true;
    }
    uintptr_t thread = mw_python_thread();
    if (survey(thread, &own, &place.traits)) {
        place.thread = thread;
        place.line = &own;
        uint32_t site = site_of(record, &place);
        remember_thread(thread);
        if (site)
            last_python_site = site;
        return site;
    }
    if (last_python_site && mw_python_runs())
        return borrowed_site(record, &place);
    return place.native.count ? site_of(record, &place) : 0;
}

uint32_t mw_site_of_line(const struct mw_python_walk *line)
{
    struct place place = {.thread = mw_python_thread(), .line = line, .is_of_tensor = true};

    remember_thread(place.thread);
    return site_of(mw_own_record(), &place);
}

uint32_t mw_site_of_backward(void)
{
    MW_KEEP_ERRNO;

    return mw_python_runs()
               ? site_of_backward(mw_own_record(), &(struct place){.is_of_tensor = true})
               : 0;
}

bool mw_sites_have_met_torch(void)
{
    return has_met_torch;
}

bool mw_thread_is_in_model(void)
{
    struct mw_python_walk walk;

    for (mw_python_begin(&walk, mw_python_thread()); mw_python_step(&walk);)
        if (mw_python_role(&walk).traits & MW_IN_MODEL)
            return true;
    return false;
}

void mw_sites_after_fork(void)
{
    mw_unlock(&mw_site_table_lock);
    mw_symbols_after_fork();
}
