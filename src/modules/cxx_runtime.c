/* Two copies clash because they share most facet ids but not the counter that hands them out.
 * There are two cures. With libstdc++.so.6 in the global scope, a private copy binds to it and its
 * own code never runs. Once a private copy is running it is too late for that, and the copies that
 * follow are given its numbering instead. */
#include "modules/cxx_runtime.h"

#include <stdatomic.h>
#include <string.h>

#include "base/loader.h"
#include "base/message.h"
#include "base/options.h"
#include "modules/cxx_facet_ids.h"
#include "modules/module_image.h"

/* No handle is closed here: the loader never unloads an object whose unique symbols are in use. */

static bool is_a_copy(const struct mw_object *object, void *shared)
{
    const ElfW(Sym) *id = mw_object_definition(object, MW_CXX_UNIQUE_ID, NULL);

    return id && ELF64_ST_BIND(id->st_info) == STB_GNU_UNIQUE &&
           mw_object_symbol(object, MW_CXX_CLASSIC) &&
           (strcmp(object->soname, MW_CXX_SONAME) == 0) == *(bool *)shared;
}

static bool find_loaded_copy(bool shared, struct mw_object *found)
{
    return mw_object_find(is_a_copy, &shared, found);
}

static void name_the_clash(const char *first, const char *second, const char *advice)
{
    static atomic_flag said = ATOMIC_FLAG_INIT;

    if (!atomic_flag_test_and_set(&said))
        mw_say("two copies of libstdc++ clash, which can garble C++ streams or crash:\n"
               "  %s\n  %s\n%s",
               first, second, advice);
}

#define NAME(name) #name,
static const char *const id_names[] = {MW_EACH_FACET_ID(NAME)};

static void copy_facet_ids(void *ids, const struct mw_object *running)
{
    /* A copy numbers its facets on first use, which may not have come yet. */
    ((const void *(*)(void))mw_object_symbol(running, MW_CXX_CLASSIC))();
    for (size_t i = 0; i < MW_COUNT(id_names); i++) {
        const ElfW(Sym) *symbol = mw_object_definition(running, id_names[i], NULL);
        atomic_size_t *id = mw_loader()->symbol(ids, id_names[i]);
        size_t value = 0, unset = 0;
        if (!symbol || !id)
            continue;
        memcpy(&value, (void *)(running->bias + symbol->st_value),
               mw_min(symbol->st_size, sizeof value));
        /* Another thread may have done all this, and the counter may have moved on since. */
        atomic_compare_exchange_strong(id, &unset, value);
    }
}

/* Makes all later copies number their facets together, going on from `running`. */
static bool share_facet_ids(const struct mw_object *running)
{
    const struct mw_loader *loader = mw_loader();
    void *ids = mw_image_open(&mw_facet_ids_image, MW_FACET_IDS_LIBRARY);

    /* Opening the copy waits for any thread that is still relocating it. */
    if (!ids || !loader->open(running->path, RTLD_LAZY | RTLD_NOLOAD))
        return false;
    copy_facet_ids(ids, running);
    return loader->open(MW_FACET_IDS_LIBRARY, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
}

void mw_cxx_runtime_load(const struct mw_closure *closure, int flags)
{
    /* On its own, libstdc++ might find another libgcc than the module's paths lead to. */
    const struct mw_module *unwinder = mw_closure_named(closure, "libgcc_s.so.1");
    const struct mw_module *runtime = mw_closure_named(closure, MW_CXX_SONAME);

    if (!runtime || !runtime->place.path)
        return;
    if (unwinder && unwinder->place.path)
        mw_loader()->open(unwinder->place.path, RTLD_LAZY);
    mw_loader()->open(runtime->place.path, RTLD_LAZY | flags);
}

static bool load_programs_runtime(struct mw_closure *closure, const struct mw_module *module)
{
    if (!mw_search_programs_library(&closure->search, MW_CXX_SONAME, &module->place))
        return false;
    mw_elf_close(&closure->search.file);
    return mw_loader()->open(closure->search.path, RTLD_LAZY | RTLD_GLOBAL);
}

void mw_cxx_runtime_prepare(struct mw_closure *closure, int flags)
{
    static const char use_early[] = "Run with --cxx-runtime=early (MEMWEIR_CXX_RUNTIME=early).";
    static const char relink[] = "The second is bound to itself (RTLD_DEEPBIND or -Bsymbolic), so "
                                 "memweir cannot join them. Try loading it first.";
    const struct mw_module *private = mw_closure_next(closure, MW_MODULE_PRIVATE_RUNTIME, NULL);
    const struct mw_module *shared = mw_closure_next(closure, MW_MODULE_SHARED_RUNTIME, NULL);
    const struct mw_module *arriving = private ? private : shared;
    struct mw_object loaded;

    if (!arriving)
        return;
    bool shared_is_loaded = find_loaded_copy(true, &loaded);
    bool one_is_loaded = shared_is_loaded || find_loaded_copy(false, &loaded);

    if (flags & RTLD_DEEPBIND || arriving->binds_to_itself) {
        if (one_is_loaded)
            name_the_clash(*loaded.path ? loaded.path : "the program", arriving->place.path,
                           private ? relink : use_early);
        return;
    }
    /* A copy in the global scope, shared or not, already serves every later one. So do the ids.
     * Adding libstdc++.so.6 to them would send a running copy's lazy calls to the wrong copy. */
    if (mw_loader()->symbol(RTLD_DEFAULT, MW_CXX_CLASSIC) ||
        mw_loader()->symbol(RTLD_DEFAULT, id_names[0]))
        return;
    if (one_is_loaded && !shared_is_loaded) {
        if (!share_facet_ids(&loaded))
            name_the_clash(loaded.path, arriving->place.path, use_early);
        return;
    }
    if (!private)
        return;

    if (shared_is_loaded) {
        mw_loader()->open(loaded.path, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
    } else if (shared) {
        mw_cxx_runtime_load(closure, RTLD_GLOBAL);
    } else if (mw_config.cxx_runtime == MW_CXX_RUNTIME_EARLY) {
        /* Not the default, because it shadows a newer copy that a later module may bring. */
        if (!load_programs_runtime(closure, private))
            mw_say("--cxx-runtime=early found no " MW_CXX_SONAME " to load before %s.",
                   private->place.path);
    }
}
