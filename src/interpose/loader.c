/* The dynamic loader's names. dlopen and dlsym enter through trampolines.S. */
#include "base/loader.h"

#include <stdatomic.h>
#include <string.h>

#include "base/objects.h"
#include "base/options.h"
#include "base/torch.h"
#include "gpu/driver/routes.h"
#include "gpu/hooks/gpu.h"
#include "interpose/driver.h"
#include "interpose/process.h"
#include "modules/cxx_choice.h"
#include "modules/cxx_runtime.h"
#include "modules/deep_binding.h"
#include "modules/jemalloc_standin.h"
#include "modules/unique_tables.h"

/* Returned in two registers. The trampoline jumps to `function` if it is set. */
struct mw_decision {
    void *result;
    void *function;
};

struct mw_decision mw_decide_dlopen(const char *path, int flags, const void *caller);
struct mw_decision mw_decide_dlsym(void *handle, const char *name, const void *caller);

void __gmon_start__(void);

static atomic_bool has_opened;

/* The start-up code of every library calls this profiling hook if it exists, and that is the one
 * moment between the loader's binding of a dlopen's modules and their first constructor. */
MW_EXPORT void __gmon_start__(void)
{
    MW_KEEP_ERRNO;
    struct mw_object caller;

    /* The libraries that the program started with run theirs without the loader's lock. */
    if (has_opened && !mw_is_in_initial_object(MW_CALLER()))
        mw_cxx_runtime_bind();
    /* A program that is linked to PyTorch opens nothing first. */
    if (mw_config.torch && mw_object_at(MW_CALLER(), &caller) &&
        strcmp(caller.soname, "libc10.so") == 0)
        mw_torch_export(mw_config.torch);
}

/* Whatever this leaves for dlerror(), the real dlopen replaces. */
static void prepare_for_module(const char *path, int flags, const void *caller)
{
    MW_KEEP_ERRNO;
    struct mw_closure *closure = mw_closure_read(path, caller);

    has_opened = true;
    if (!closure)
        return;
    mw_cxx_runtime_choose(closure);
    mw_jemalloc_standin_prepare(closure, flags);
    mw_closure_free(closure);
}

/* Before the load, since its constructors may call the driver. */
static void prepare_for_deep_binding(const char *path, const void *caller)
{
    MW_KEEP_ERRNO;
    struct mw_closure *closure = mw_closure_read(path, caller);
    const struct mw_module *module = closure ? mw_first_to_reach_the_driver(closure) : NULL;

    if (module)
        mw_gpu_note_deep_binding(module->place.path);
    if (closure)
        mw_closure_free(closure);
}

struct mw_decision mw_decide_dlopen(const char *path, int flags, const void *caller)
{
    mw_process_start();
    if (path && *path && !(flags & RTLD_NOLOAD) && mw_config.host != MW_HOST_OFF)
        prepare_for_module(path, flags, caller);
    /* The environment does not exist yet at our start, and a script may set it before its import,
     * or between that and its first use of the GPU. */
    if (mw_config.torch && path && (strstr(path, "torch") || strstr(path, "libcuda.so")))
        mw_torch_export(mw_config.torch);
    if (path && *path && flags & RTLD_DEEPBIND && !(flags & RTLD_NOLOAD))
        prepare_for_deep_binding(path, caller);
    return (struct mw_decision){.function = (void *)mw_loader()->open};
}

/* What a search of the global scope would have found had memweir not been in it. A failure leaves
 * its message for dlerror(). */
static void *find_past_memweir(void *handle, const char *name, const struct mw_object *caller)
{
    const struct mw_loader *loader = mw_loader();
    void *found = loader->symbol(RTLD_NEXT, name);

    if (found || handle != RTLD_DEFAULT || !caller || mw_object_is_initial(caller))
        return found;
    /* For a library that was opened later, RTLD_DEFAULT also covers its own dependencies. */
    void *own = loader->open(caller->path, RTLD_LAZY | RTLD_NOLOAD);
    if (own) {
        found = loader->symbol(own, name);
        loader->close(own);
    }
    return found ? found : loader->symbol(RTLD_NEXT, name);
}

struct mw_decision mw_decide_dlsym(void *handle, const char *name, const void *return_address)
{
    const struct mw_decision pass = {.function = (void *)mw_loader()->symbol};
    struct mw_object caller, self;

    if (!name)
        return pass;
    enum mw_entry_id id = mw_route_for_symbol(name);
    if (id == MW_NO_ENTRY && strcmp(name, "cudaMalloc") != 0 && strcmp(name, "cudaFree") != 0)
        return pass;

    MW_KEEP_ERRNO;
    if (id == MW_UNKNOWN_ENTRY) {
        if (mw_next_symbol(name))
            mw_gpu_note_unknown_call(name);
        return pass;
    }
    bool caller_known = mw_object_at(return_address, &caller);
    if (handle == RTLD_NEXT && (!caller_known || mw_object_follows_memweir(&caller)))
        return pass;
    void *found = handle == RTLD_NEXT ? NULL : mw_loader()->symbol(handle, name);
    if (!found && handle != RTLD_NEXT)
        return pass;

    /* Our own export must not make a program believe that CUDA is there. */
    if (!found || (mw_object_at((void *)mw_decide_dlsym, &self) && mw_object_holds(&self, found)))
        found = find_past_memweir(handle, name, caller_known ? &caller : NULL);
    if (found && id != MW_NO_ENTRY && mw_route_may_wrap(id, found, return_address))
        found = mw_hook_for(id);
    return (struct mw_decision){.result = found};
}

MW_EXPORT int dlclose(void *handle)
{
    mw_unique_tables_pin();
    int result = mw_loader()->close(handle);

    mw_gpu_after_dlclose();
    return result;
}
