/* The rule: each module runs on one C++ runtime, and a runtime's own references bind to itself.
 * A module that was linked to libstdc++.so.6 runs on that. A private copy runs on itself, unless it
 * arrives together with a user of the shared one. Only a binding that breaks the rule is moved. */
#include "modules/cxx_runtime.h"

#include <string.h>

#include "base/loader.h"
#include "base/message.h"
#include "modules/cxx_copies.h"
#include "modules/cxx_names.h"
#include "modules/cxx_strings.h"
#include "modules/unique_tables.h"

/* The loader's lock guards this. It is too large for a small thread's stack. */
static struct module {
    struct mw_object object;
    const struct mw_copy *copy;    /* if it is one */
    const struct mw_copy *runtime; /* what it runs on, or NULL */
    bool links_to_shared;
    struct mw_edit edit;
    struct mw_string_abis strings;
} module;

/* What the process started with. If there are more, lazy calls are left to the loader. */
static struct mw_object initial[64];
static unsigned initial_count;

static bool note_initial(const struct mw_object *object, void *unused)
{
    (void)unused;
    if (!mw_object_is_initial(object))
        return true;
    initial[mw_min(initial_count++, MW_COUNT(initial) - 1)] = *object;
    return false;
}

/* The program and its preloads may override anything. */
static bool is_the_programs(const struct mw_reference *reference)
{
    if (initial_count > MW_COUNT(initial))
        return reference->is_unbound || mw_is_in_initial_object(reference->bound);
    for (const struct mw_object *object = initial; object < initial + initial_count; object++)
        if (reference->is_unbound ? mw_object_definition(object, reference->name, NULL) != NULL
                                  : mw_object_maps(object, reference->bound))
            return true;
    return false;
}

static void name_the_clash(const struct mw_reference *reference, const void *other,
                           const char *what)
{
    static bool has_said;
    struct mw_object holder;

    if (has_said || !mw_object_at(other, &holder))
        return;
    has_said = true;
    mw_say("these two files clash over %s, which can crash the program:\n  %s\n  %s\n%s",
           reference->name, *holder.path ? holder.path : "the program", module.object.path, what);
}

static void bind_to(const struct mw_reference *reference, void *target)
{
    if (target && !mw_edit_bind(&module.edit, reference, target) && !reference->is_unbound)
        name_the_clash(reference, reference->bound,
                       "memweir may not change the second one's bindings. Try loading it first.");
}

/* Returns false if the runtime has no such symbol. */
static bool bind_to_runtime(const struct mw_reference *reference, const struct mw_copy *runtime)
{
    const char *version = mw_linked_version(&module.object, reference->symbol, MW_CXX_SONAME);
    const struct mw_object *owner = &runtime->home->object;
    const ElfW(Sym) *symbol = mw_versioned_definition(owner, reference->name, version);
    struct mw_reference model;

    if (!symbol)
        symbol = mw_versioned_definition(owner = &runtime->object, reference->name, version);
    if (!symbol || ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
        return false;
    /* These may lie in any one module, provided that all use the one that the runtime does. */
    if (reference->is_thread_local) {
        if (mw_reference_to(owner, symbol, reference->type, &model))
            mw_edit_bind_like(&module.edit, reference, &model);
    } else if (ELF64_ST_BIND(symbol->st_info) == STB_GNU_UNIQUE &&
               !mw_name_is_facet_id(reference->name)) {
        if (mw_reference_to(owner, symbol, 0, &model))
            bind_to(reference, model.bound);
    } else {
        bind_to(reference, mw_symbol_address(owner, symbol));
    }
    return true;
}

struct lookup {
    const char *name;
    void *found;
};

static bool is_linked_definer(const struct mw_object *object, void *data)
{
    struct lookup *lookup = data;

    return strcmp(object->soname, MW_CXX_SONAME) != 0 &&
           mw_object_links_to(&module.object, object) &&
           (lookup->found = mw_object_symbol(object, lookup->name));
}

/* It goes to the code that the module was linked with, whose layout its inline parts assume. */
static void bind_filesystem(const struct mw_reference *reference)
{
    struct lookup lookup = {reference->name, reference->own};

    if (!lookup.found && mw_linked_version(&module.object, reference->symbol, MW_CXX_SONAME)) {
        const struct mw_copy *shared = mw_shared_copy();
        if (shared && !is_the_programs(reference))
            bind_to_runtime(reference, &(struct mw_copy){shared->object, shared});
        return;
    }
    if (!lookup.found)
        mw_object_find(is_linked_definer, &lookup, NULL);
    bind_to(reference, lookup.found);
}

/* Then an object may be set up by one copy's code and used by the other's. */
static bool imports_from_class(const char *name)
{
    const struct mw_object *object = &module.object;
    size_t count = object->gnu_hash ? object->gnu_hash[1] : mw_object_symbol_count(object);

    for (const ElfW(Sym) *symbol = object->symbols; symbol < object->symbols + count; symbol++)
        if (mw_names_share_a_class(name, object->strings + symbol->st_name) &&
            mw_linked_version(object, symbol, MW_CXX_SONAME))
            return true;
    return false;
}

/* So it is when the shared runtime is in the global scope. */
static bool class_is_bound_to_runtime(const char *name)
{
    for (struct mw_reference at = {0}; mw_next_reference(&module.object, &at);)
        if (mw_object_holds(&module.runtime->object, at.bound) &&
            mw_names_share_a_class(name, at.name))
            return true;
    return false;
}

/* For a module that is linked to the shared runtime and holds part of one. */
static bool bind_own_part(const struct mw_reference *reference)
{
    const struct mw_copy *holder = mw_copy_at(reference->bound);
    const ElfW(Sym) *symbol = reference->symbol;

    /* State must be one for the whole process. */
    if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC && !mw_name_describes_a_type(reference->name))
        return bind_to_runtime(reference, module.runtime);
    if (holder && holder->home == module.runtime->home)
        return true;
    bool is_original = ELF64_ST_BIND(symbol->st_info) == STB_GLOBAL &&
                       mw_object_definition(&module.runtime->object, reference->name, NULL);
    bool is_taken = reference->bound && reference->bound != reference->own;
    if (is_original && (imports_from_class(reference->name) ||
                        (is_taken && class_is_bound_to_runtime(reference->name))))
        return bind_to_runtime(reference, module.runtime);
    /* Unbound, it would go to the shared runtime if that is global, and that is as good. */
    if (reference->is_unbound)
        return false;
    /* An inline constructor belongs with the members that it calls. */
    if (!is_original && !holder && !mw_name_is_plain_member(reference->name))
        return false;
    bind_to(reference, reference->own);
    return true;
}

/* Returns whether the rule decides this reference. */
static bool bind_standard(const struct mw_reference *reference)
{
    const char *name = reference->name;
    const struct mw_copy *runtime = module.runtime, *holder = mw_copy_at(reference->bound);
    bool is_unique = ELF64_ST_BIND(reference->symbol->st_info) == STB_GNU_UNIQUE;

    /* The loader makes most ids one for the process, but not the counter that hands them out. */
    if (mw_name_is_facet_id(name)) {
        /* The program may hold the runtime's id, by a copy relocation. */
        if (runtime && mw_object_is_initial(&runtime->home->object) && is_the_programs(reference))
            return true;
        if (runtime && !bind_to_runtime(reference, runtime) && module.copy)
            bind_to(reference, reference->own);
        return true;
    }
    if (!is_unique && !reference->is_thread_local && mw_name_is_filesystem(name)) {
        bind_filesystem(reference);
        return true;
    }
    /* A module that is no runtime, and yet has a name of the exception ABI, wraps it on purpose. */
    if (!runtime || mw_name_is_new_or_delete(name) || is_the_programs(reference) ||
        (reference->bound && !holder && strncmp(name, "__cxa_", 6) == 0))
        return false;
    if (module.copy == runtime->home) {
        if (reference->own && !is_unique && !reference->is_thread_local)
            bind_to(reference, reference->own);
        return reference->own;
    }
    if (module.copy)
        return bind_to_runtime(reference, runtime);
    if (reference->own)
        return module.links_to_shared && bind_own_part(reference);
    return (holder || mw_linked_version(&module.object, reference->symbol, MW_CXX_SONAME)) &&
           bind_to_runtime(reference, runtime);
}

/* A module that links only to a private copy runs on whichever its references lead to. */
static const struct mw_copy *runtime_in_use(void)
{
    for (struct mw_reference at = {0};
         mw_next_copy(NULL) && mw_next_reference(&module.object, &at);) {
        const struct mw_copy *holder = at.own ? NULL : mw_copy_at(at.bound);
        if (holder && mw_name_may_be_std(at.name) && !mw_name_is_facet_id(at.name) &&
            ELF64_ST_TYPE(at.symbol->st_info) != STT_OBJECT && !mw_name_is_new_or_delete(at.name))
            return holder->home;
    }
    return NULL;
}

/* Most are, and reading all their names would double the cost. */
static bool is_plainly_right(const struct mw_reference *reference)
{
    const ElfW(Sym) *symbol = reference->symbol;

    if (module.copy || !reference->bound)
        return false;
    if (reference->own)
        return reference->bound == reference->own && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
               (ELF64_ST_BIND(symbol->st_info) == STB_WEAK || !module.links_to_shared ||
                !mw_object_may_define_too(&module.runtime->object, &module.object, symbol));
    const struct mw_copy *holder = mw_copy_at(reference->bound);
    if (!module.object.versions ||
        module.object.versions[symbol - module.object.symbols] <= VER_NDX_GLOBAL)
        return !holder && ELF64_ST_TYPE(symbol->st_info) != STT_OBJECT;
    return holder && holder == module.runtime && holder->home == holder &&
           ELF64_ST_TYPE(symbol->st_info) == STT_FUNC;
}

static bool bind_module(const struct mw_object *object, void *runtimes)
{
    const struct mw_copy *copy = mw_copy_at((void *)object->start), *shared = mw_shared_copy();

    if ((copy && (copy == shared || copy->home == copy)) != *(bool *)runtimes ||
        mw_object_is_initial(object))
        return false;
    module = (struct module){.object = *object, .copy = copy, .edit.object = &module.object};
    module.links_to_shared = shared && mw_object_links_to(object, &shared->object);
    module.runtime = copy ? copy->home : module.links_to_shared ? shared : runtime_in_use();

    for (struct mw_reference at = {0}; mw_next_reference(object, &at);) {
        if (is_plainly_right(&at) || (mw_name_may_be_std(at.name) && bind_standard(&at)) ||
            !at.own || !at.bound || at.bound == at.own)
            continue;
        enum mw_string_judgement judgement = mw_judge_capture(&module.strings, object, &at);
        if (judgement == MW_BIND_TO_OWN)
            bind_to(&at, at.own);
        if (judgement == MW_CANNOT_CURE)
            name_the_clash(
                &at, at.bound,
                "They were built with different values of _GLIBCXX_USE_CXX11_ABI. Install "
                "builds that agree, or load the second one first.");
    }
    mw_edit_end(&module.edit);
    return false;
}

/* A copy numbers the facets in one fixed order as it starts. One that is handed another's stream
 * before it has started would number them as they come. */
static void start_private_locales(void)
{
    for (const struct mw_copy *copy = NULL; (copy = mw_next_copy(copy));) {
        const void *(*classic)(void) = mw_object_symbol(&copy->object, "_ZNSt6locale7classicEv");
        if (classic && copy->home == copy && copy != mw_shared_copy())
            classic();
    }
}

struct census {
    unsigned count;
    unsigned long long additions;
};

static int count_object(struct dl_phdr_info *info, size_t size, void *data)
{
    struct census *census = data;

    (void)size;
    census->additions = info->dlpi_adds;
    census->count++;
    return 0;
}

void mw_cxx_runtime_bind(void)
{
    static struct census before;
    struct census now = {0};

    dl_iterate_phdr(count_object, &now);
    if (now.additions == before.additions)
        return;
    if (!initial_count)
        mw_object_find(note_initial, NULL, NULL);
    /* If objects have gone too, some of the last ones may be old. Binding those again does no harm.
     */
    unsigned first = (unsigned)mw_excess(now.count, now.additions - before.additions);
    bool has_joined = mw_copies_update(first == before.count ? first : 0,
                                       (unsigned)mw_max(before.count, initial_count));
    before = now;

    mw_unique_tables_separate(first);
    /* The runtimes first, since other modules follow where some of their references lead. */
    mw_object_find_from(first, bind_module, &(bool){true}, NULL);
    mw_object_find_from(first, bind_module, &(bool){false}, NULL);
    if (mw_next_copy(NULL) && mw_next_copy(mw_next_copy(NULL)))
        start_private_locales();
    /* The loader does not know that the joined copy now needs it started, and kept. */
    if (has_joined)
        mw_loader()->open(mw_shared_copy()->object.path, RTLD_LAZY | RTLD_NOLOAD);
}
