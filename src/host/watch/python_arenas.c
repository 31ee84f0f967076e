#include "host/watch/python_arenas.h"

#include "base/objects.h"
#include "base/options.h"
#include "host/watch/sample.h"
#include "host/watch/sampler.h"
#include "stack/python.h"

/* Since 3.11, smaller requests are for stacks of frames. */
enum { SMALLEST_ARENA = 256 << 10 };

/* PyObjectArenaAllocator. */
static struct allocator {
    void *context;
    void *(*allocate)(void *context, size_t size);
    void (*release)(void *context, void *arena, size_t size);
} pythons;

static void *allocate(void *context, size_t size)
{
    void *arena = pythons.allocate(context, size);
    MW_KEEP_ERRNO;

    if (arena && size >= SMALLEST_ARENA) {
        mw_sampler_note(arena, size, MW_PYTHON_OBJECTS, true, NULL);
        if (mw_config.record)
            mw_host_note_growth(size);
    }
    return arena;
}

static void release(void *context, void *arena, size_t size)
{
    mw_profile_forget(arena);
    pythons.release(context, arena, size);
}

void mw_python_arenas_start(void)
{
    void (*get)(struct allocator *) =
        mw_python_is_known() ? mw_first_symbol("PyObject_GetArenaAllocator") : NULL;
    void (*set)(struct allocator *) = get ? mw_first_symbol("PyObject_SetArenaAllocator") : NULL;

    if (!set)
        return;
    get(&pythons);
    set(&(struct allocator){pythons.context, allocate, release});
}
