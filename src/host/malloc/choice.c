#include "host/malloc/choice.h"

#include <gnu/lib-names.h>
#include <string.h>

#include "base/objects.h"
#include "base/options.h"
#include "base/system.h"
#include "host/check/foreign.h"
#include "host/heap/tuning.h"
#include "modules/rebind.h"

enum mw_host_state mw_host_state;

/* The file whose allocator memweir leaves in place. */
static const char *incumbent;

/* Before glibc 2.32 the loader exports the malloc that it uses until the program is linked. */
static bool has_rival_malloc(const struct mw_object *object)
{
    return strcmp(object->soname, LIBC_SO) != 0 && strcmp(object->soname, LD_SO) != 0 &&
           !mw_object_holds(object, &mw_host_state) && mw_object_symbol(object, "malloc");
}

static bool needs(const struct mw_object *object, void *soname)
{
    return mw_object_needs(object, soname);
}

/* memweir offers all of jemalloc's names. A tcmalloc or mimalloc that nothing links to is a
 * leftover preload. Any other malloc may have names of its own, or be a tool that must see it. */
static bool can_be_displaced(const struct mw_object *object)
{
    if (!mw_object_follows_memweir(object))
        return false;
    if (strncmp(object->soname, "libjemalloc.so", strlen("libjemalloc.so")) == 0)
        return true;
    return (strcmp(object->soname, "libtcmalloc.so.4") == 0 ||
            strcmp(object->soname, "libtcmalloc_minimal.so.4") == 0 ||
            strncmp(object->soname, "libmimalloc.so", strlen("libmimalloc.so")) == 0) &&
           !mw_getenv("HEAPPROFILE") && !mw_getenv("HEAPCHECK") &&
           !mw_object_find(needs, (void *)object->soname, NULL);
}

static bool must_stay(const struct mw_object *object, void *unused)
{
    (void)unused;
    return has_rival_malloc(object) && !can_be_displaced(object);
}

static bool displace(const struct mw_object *object, void *unused)
{
    (void)unused;
    if (strcmp(object->soname, LIBC_SO) == 0)
        mw_repoint(object);
    else if (has_rival_malloc(object))
        mw_displace(object);
    return false;
}

void mw_host_start(void)
{
    MW_KEEP_ERRNO;
    struct mw_object rival;

    if (mw_host_state != MW_HOST_UNDECIDED)
        return;
    mw_config_load();
    if (mw_object_find(must_stay, NULL, &rival))
        incumbent = *rival.path ? rival.path : "the program's own";
    if (incumbent || mw_config.host == MW_HOST_OFF || !mw_allocator_has_room()) {
        mw_host_state = MW_HOST_ASIDE;
        return;
    }
    /* First, because jemalloc allocates as it starts. */
    mw_host_state = MW_HOST_SERVING;
    mw_foreign_start();
    mw_tune_and_start();
    mw_object_find(displace, NULL, NULL);
}

void mw_host_describe_stats(struct mw_text *text)
{
    mw_text_add(text, "host: peak %s resident, allocator %s",
                MW_SIZE(mw_proc_number("/proc/self/status", "VmHWM:") * MW_KIB),
                mw_host_stands_aside() ? "unchanged" : "jemalloc");
    if (incumbent)
        mw_text_add(text, " (%s)", incumbent);
    mw_text_add(text, "\n");
}
