#include "modules/unique_tables.h"

#include <stdatomic.h>
#include <string.h>

#include "base/compiler.h"
#include "base/loader.h"
#include "modules/cxx_names.h"
#include "modules/cxx_strings.h"

/* Objects, each as its range of addresses. The loader's lock keeps writers apart. */
struct ranges {
    atomic_uint count;
    struct {
        uintptr_t start, end;
    } items[32];
};

static struct ranges misfits; /* whose tables were wrong for a later object */
static struct ranges lenders; /* whose tables another object was given instead */
static atomic_uint pinned_count;

static bool has(const struct ranges *ranges, uintptr_t address)
{
    for (unsigned i = 0; i < ranges->count; i++)
        if (address >= ranges->items[i].start && address < ranges->items[i].end)
            return true;
    return false;
}

static bool add(struct ranges *ranges, const struct mw_object *object)
{
    if (has(ranges, object->start))
        return true;
    if (ranges->count == MW_COUNT(ranges->items))
        return false;
    ranges->items[ranges->count].start = object->start;
    ranges->items[ranges->count].end = object->end;
    ranges->count++;
    return true;
}

/* A guard says that the object was constructed, and the guard stays shared. */
static bool has_guard(const struct mw_object *object, const char *name)
{
    char guard[512] = "_ZGV";
    size_t length = strlen(name);

    if (strncmp(name, "_Z", 2) != 0 || length + 3 > sizeof guard)
        return true;
    memcpy(guard + 4, name + 2, length - 1);
    return mw_object_definition(object, guard, NULL);
}

/* Addresses can only be in initialised, writable data. Zeroed data is state that may be shared on
 * purpose, and a read-only object may serve as a tag that is compared by address. */
static bool is_table(const struct mw_object *object, const ElfW(Sym) * symbol)
{
    if (!symbol || symbol->st_info != ELF64_ST_INFO(STB_GNU_UNIQUE, STT_OBJECT))
        return false;
    for (const ElfW(Phdr) *segment = object->segments;
         segment < object->segments + object->segment_count; segment++)
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_W &&
            symbol->st_value - segment->p_vaddr < segment->p_filesz)
            return true;
    return false;
}

/* One object's references. Nearly all that bind elsewhere have the same owner. */
struct review {
    struct mw_object user, owner;
    unsigned first, abi;
    bool of_imports, owner_misfits;
    const char *name;
};

/* Objects that are linked to each other, or that arrive together, share code as well. */
static bool misfits_user(struct review *review)
{
    const struct mw_object *owner = &review->owner;

    if (owner->position >= review->first || mw_object_is_initial(owner) ||
        mw_object_links_to(&review->user, owner))
        return false;
    review->abi = mw_string_abi(&review->user);
    unsigned theirs = mw_string_abi(owner);
    return review->abi && theirs && !(review->abi & theirs);
}

static bool has_fitting_table(const struct mw_object *object, void *data)
{
    const struct review *review = data;

    return is_table(object, mw_object_definition(object, review->name, NULL)) &&
           (object->start == review->user.start || mw_string_abi(object) == review->abi);
}

static bool is_global(const char *name)
{
    bool found = mw_loader()->symbol(RTLD_DEFAULT, name);

    /* A failure here must not pass for one of the dlopen that is under way. */
    dlerror();
    return found;
}

/* The table to use in place of `bound`, or NULL to leave the binding alone. */
static void *replacement(struct review *review, const char *name, const void *bound)
{
    struct mw_object lender;

    if (!mw_object_holds(&review->owner, bound)) {
        if (!mw_object_at(bound, &review->owner))
            return NULL;
        review->owner_misfits = misfits_user(review);
    }
    if (!review->owner_misfits || mw_object_symbol(&review->owner, name) != bound ||
        !is_table(&review->owner, mw_object_definition(&review->owner, name, NULL)) ||
        has_guard(&review->owner, name))
        return NULL;
    review->name = name;
    if (!mw_object_find(has_fitting_table, review, &lender) || has_guard(&lender, name))
        return NULL;
    /* An owner in the global scope lends its code as well, and that suits its tables. */
    if (!has(&misfits, review->owner.start) && is_global(name))
        return NULL;
    if (!add(&misfits, &review->owner) ||
        (lender.start != review->user.start && !add(&lenders, &lender)))
        return NULL;
    return mw_object_symbol(&lender, name);
}

static bool may_be_misbound(const struct review *review, const struct mw_reference *reference)
{
    if (review->of_imports)
        return !reference->own && has(&misfits, (uintptr_t)reference->bound);
    return reference->bound != reference->own && is_table(&review->user, reference->symbol);
}

static bool review_object(const struct mw_object *object, void *data)
{
    struct review *review = data;
    struct mw_edit edit = {.object = object};

    review->user = *object;
    review->owner = (struct mw_object){0};
    for (struct mw_reference at = {0};
         mw_next_reference(object, &at) && at.next <= at.tables.data_count;) {
        /* The standard library's objects belong to the runtime. */
        if (!may_be_misbound(review, &at) || mw_name_may_be_std(at.name))
            continue;
        void *table = replacement(review, at.name, at.bound);
        if (table)
            mw_edit_bind(&edit, &at, table);
    }
    mw_edit_end(&edit);
    return false;
}

void mw_unique_tables_separate(unsigned first)
{
    struct review review = {.first = first};

    mw_object_find_from(first, review_object, &review, NULL);
    /* An import can be wrong only if the library that defines it has met a misfit. */
    review.of_imports = true;
    if (misfits.count)
        mw_object_find_from(first, review_object, &review, NULL);
}

void mw_unique_tables_pin(void)
{
    struct mw_object lender;
    unsigned count = lenders.count;

    for (unsigned i = pinned_count; i < count; i++)
        if (mw_object_at((void *)lenders.items[i].start, &lender))
            mw_loader()->open(lender.path, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    pinned_count = count;
}
