#include "modules/jemalloc_standin.h"

#include <string.h>

#include "base/loader.h"
#include "modules/cxx_choice.h"
#include "modules/cxx_names.h"
#include "modules/module_image.h"

enum { GLIBCS_SPARE_TLS = 1664 };

/* The module will pass what mallocx returns to free. */
static bool one_allocator_serves_both(void)
{
    void *extended = mw_loader()->symbol(RTLD_DEFAULT, "mallocx");
    struct mw_object owner;

    return extended && mw_object_at(extended, &owner) &&
           mw_object_holds(&owner, mw_loader()->symbol(RTLD_DEFAULT, "free"));
}

void mw_jemalloc_standin_prepare(const struct mw_closure *closure, int flags)
{
    const struct mw_module *jemalloc = mw_closure_next(closure, MW_MODULE_JEMALLOC, NULL);

    /* A program that opens jemalloc itself wants that very file, or to know that it failed. */
    if (!jemalloc || jemalloc == closure->modules || !one_allocator_serves_both())
        return;
    /* A deep-bound module would call the real one, and so make a second heap. So would its operator
     * new, if it loaded only thanks to the room that the launcher leaves. */
    if (flags & RTLD_DEEPBIND || jemalloc->static_tls > GLIBCS_SPARE_TLS) {
        mw_image_open(&mw_jemalloc_image, MW_JEMALLOC_SONAME);
        return;
    }
    /* jemalloc needs libstdc++, and trying it must not change which one the module gets. */
    const struct mw_module *runtime = mw_closure_named(closure, MW_CXX_SONAME);
    if (runtime && runtime->place.parent != &jemalloc->place)
        mw_cxx_runtime_load(closure);

    if (mw_loader()->open(jemalloc->place.path, RTLD_LAZY))
        return;
    /* The message may be translated, but every translation keeps the abbreviation. */
    const char *error = dlerror();
    const char *reason = error ? strrchr(error, ':') : NULL;
    if (reason && strstr(reason, "TLS"))
        mw_image_open(&mw_jemalloc_image, MW_JEMALLOC_SONAME);
}
