#include "modules/cxx_choice.h"

#include <string.h>

#include "base/loader.h"
#include "base/message.h"
#include "base/options.h"
#include "modules/cxx_names.h"

/* No handle is closed here: a runtime stays for the life of the process. */

#define UNWINDER "libgcc_s.so.1"

/* Of the file that a search has opened. Each release keeps the symbols of all earlier ones. */
static struct mw_elf_version take_version(struct mw_search *search, const char *name)
{
    struct mw_elf_version version =
        mw_elf_newest_version(&search->file, strcmp(name, UNWINDER) == 0 ? "GCC_" : "GLIBCXX_3.");

    mw_elf_close(&search->file);
    return version;
}

/* MW_OFFERS if the closure does not ask for that name, or brings the newest itself. */
static enum mw_offer newer_offer(struct mw_closure *closure, const char *name)
{
    const struct mw_module *module = mw_closure_named(closure, name);
    struct mw_search *search = &closure->search;
    struct mw_elf_version newest = {""};
    enum mw_offer best = MW_OFFERS;

    /* One that is opened by its path is the program's own choice. */
    if (!module || strchr(module->name, '/'))
        return best;
    if (module->place.path && mw_elf_open(&search->file, module->place.path) == MW_ELF_OPEN)
        newest = take_version(search, name);
    for (enum mw_offer offer = 0; offer < MW_OFFERS; offer++) {
        if (!mw_search_offer(search, name, offer))
            continue;
        struct mw_elf_version offered = take_version(search, name);
        if (strverscmp(offered.name, newest.name) > 0) {
            newest = offered;
            best = offer;
        }
    }
    return best;
}

static void load_offer(struct mw_search *search, const char *name, enum mw_offer offer)
{
    if (offer == MW_OFFERS || !mw_search_offer(search, name, offer))
        return;
    mw_elf_close(&search->file);
    /* If it fails, the loader goes on to the file that it would have taken anyway. */
    mw_loader()->open(search->path, RTLD_LAZY);
}

static void load_own(const struct mw_closure *closure, const char *name)
{
    const struct mw_module *module = mw_closure_named(closure, name);

    if (module && module->place.path && !mw_object_named(name, NULL))
        mw_loader()->open(module->place.path, RTLD_LAZY);
}

void mw_cxx_runtime_load(const struct mw_closure *closure)
{
    /* On its own, libstdc++ might find another libgcc than the module's paths lead to. */
    load_own(closure, UNWINDER);
    load_own(closure, MW_CXX_SONAME);
}

/* Not the default, because it shadows a newer copy that a later module may bring. */
static void load_early(struct mw_closure *closure, const struct mw_module *private)
{
    mw_cxx_runtime_load(closure);
    if (mw_object_named(MW_CXX_SONAME, NULL)) {
        mw_loader()->open(MW_CXX_SONAME, RTLD_LAZY | RTLD_GLOBAL);
        return;
    }
    if (mw_search_programs_library(&closure->search, MW_CXX_SONAME, &private->place)) {
        mw_elf_close(&closure->search.file);
        if (mw_loader()->open(closure->search.path, RTLD_LAZY | RTLD_GLOBAL))
            return;
    }
    mw_say("--cxx-runtime=early found no " MW_CXX_SONAME " to load before %s.",
           private->place.path);
}

void mw_cxx_runtime_choose(struct mw_closure *closure)
{
    const struct mw_module *private = mw_closure_next(closure, MW_MODULE_PRIVATE_RUNTIME, NULL);
    enum mw_offer runtime = newer_offer(closure, MW_CXX_SONAME);

    /* A newer runtime may need a newer unwinder, whose name can be taken in the same way. */
    load_offer(&closure->search, UNWINDER, newer_offer(closure, UNWINDER));
    if (runtime != MW_OFFERS)
        load_own(closure, UNWINDER);
    load_offer(&closure->search, MW_CXX_SONAME, runtime);
    if (private && mw_config.cxx_runtime == MW_CXX_RUNTIME_EARLY)
        load_early(closure, private);
}
