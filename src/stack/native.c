#include "stack/native.h"

#include <setjmp.h>
#include <stdatomic.h>
#include <unwind.h>

#include "base/objects.h"
#include "base/stack_room.h"
#include "base/system.h"
#include "stack/hash.h"

enum { MOST_STEPS = 96 };

/* Where a role is not one of enum mw_framework. */
enum { GO_BETWEEN = 16, LIBPYTHON, LIBTORCH };

static const struct {
    const char *part_of_path;
    unsigned role;
} roles[] = {
    {"/libc10_cuda.so", MW_PYTORCH},
    {"/cupy/cuda/memory.", MW_CUPY},
    {"/xla_cuda_plugin.so", MW_JAX},
    {"/pjrt_c_api_gpu_plugin.so", MW_JAX},
    {"/jaxlib/xla_extension.so", MW_JAX},
    {"/libtensorflow_framework.so", MW_TENSORFLOW},
    {"/libtensorflow_cc.so", MW_TENSORFLOW},
    {"/_pywrap_tensorflow_internal.so", MW_TENSORFLOW},
    {"/librmm.so", MW_RMM},
    {"/rmm/pylibrmm/", MW_RMM},
    {"/rmm/librmm/", MW_RMM},
    {"/rmm/_lib/", MW_RMM},
    {"/libcuda.so", GO_BETWEEN},
    {"/libcudart", GO_BETWEEN},
    {"/cupy_backends/cuda/api/", GO_BETWEEN},
    {"/libc.so", GO_BETWEEN},
    {"/libstdc++.so", GO_BETWEEN},
    {"/libpython3", LIBPYTHON},
    {"/libtorch_", LIBTORCH},
};

static unsigned role_of(const char *path, uint64_t hash)
{
    static _Atomic uint64_t known[256]; /* a hash, with the role in its lowest byte */
    _Atomic uint64_t *slot = &known[hash % MW_COUNT(known)];
    uint64_t entry = atomic_load_explicit(slot, memory_order_relaxed);

    if ((entry ^ hash) >> 8) {
        entry = hash >> 8 << 8;
        for (size_t i = 0; i < MW_COUNT(roles) && !(uint8_t)entry; i++)
            if (strstr(path, roles[i].part_of_path))
                entry |= roles[i].role;
        atomic_store_explicit(slot, entry, memory_order_relaxed);
    }
    return (uint8_t)entry;
}

static bool setting_has(const char *name, const char *part)
{
    const char *value = mw_getenv(name);

    return value && strstr(value, part);
}

static bool settings_allow_pool(unsigned framework)
{
    if (framework == MW_JAX)
        return !setting_has("XLA_PYTHON_CLIENT_ALLOCATOR", "platform");
    if (framework != MW_PYTORCH)
        return true;
    /* With the asynchronous backend the pool is the driver's, and every tensor is seen. */
    const char *uncached = mw_getenv("PYTORCH_NO_CUDA_MEMORY_CACHING");
    return !(uncached && strcmp(uncached, "1") == 0) &&
           !setting_has("PYTORCH_CUDA_ALLOC_CONF", "cudaMallocAsync") &&
           !setting_has("PYTORCH_ALLOC_CONF", "cudaMallocAsync");
}

/* A framework reads its settings once, by its first allocation, and so does this. */
static enum mw_framework pool_of(unsigned role, bool is_allocating)
{
    enum { UNREAD, OFF, ON };
    static atomic_uchar pools[GO_BETWEEN];

    if (role >= GO_BETWEEN)
        return MW_NO_FRAMEWORK;
    unsigned char state = pools[role];
    if (state == UNREAD) {
        state = settings_allow_pool(role) ? ON : OFF;
        if (is_allocating)
            pools[role] = state;
    }
    return state == ON ? role : MW_NO_FRAMEWORK;
}

static bool has_pool(const struct mw_object *object, void *data)
{
    enum mw_framework *framework = data;
    uint64_t hash = mw_hash_bytes(0, object->path, strlen(object->path));

    *framework = pool_of(role_of(object->path, hash), false);
    return *framework;
}

enum mw_framework mw_loaded_framework(void)
{
    enum mw_framework framework = MW_NO_FRAMEWORK;

    mw_object_find(has_pool, &framework, NULL);
    return framework;
}

/* glibc's struct dl_find_object, which older headers lack. */
struct mapping {
    uint64_t flags;
    uintptr_t start, end;
    const struct link_map *map;
    const int32_t *frame_index; /* .eh_frame_hdr */
    uint64_t rest[11];
};

typedef int finder(uintptr_t address, struct mapping *found);

static finder *lock_free_finder(void)
{
    static _Atomic(finder *) find;
    static atomic_bool has_looked;

    if (!has_looked) {
        find = (finder *)mw_first_symbol("_dl_find_object");
        has_looked = true;
    }
    return find;
}

bool mw_native_object_at(uintptr_t address, struct mw_native_object *found)
{
    finder *find = lock_free_finder();
    struct mapping mapping;
    struct mw_object object;

    if (find && find(address, &mapping) == 0)
        *found = (struct mw_native_object){mapping.map->l_addr, mapping.start, mapping.end,
                                           mapping.map->l_name, 0};
    else if (!find && mw_object_at((const void *)address, &object))
        *found = (struct mw_native_object){object.bias, object.start, object.end, object.path, 0};
    else
        return false;
    found->path_hash = mw_hash_bytes(0, found->path, strlen(found->path));
    return true;
}

struct walk {
    struct mw_native_stack *stack;
    unsigned steps, role;
    struct mw_native_object object; /* of the last frame */
};

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *data)
{
    struct walk *walk = data;
    struct mw_native_stack *stack = walk->stack;
    struct mw_native_object *object = &walk->object;
    uintptr_t address = _Unwind_GetIP(context) - 1;

    if (address < object->start || address >= object->end) {
        if (!mw_native_object_at(address, object))
            return _URC_END_OF_STACK;
        walk->role = role_of(object->path, object->path_hash);
        stack->has_libpython |= walk->role == LIBPYTHON;
        stack->has_libtorch |= walk->role == LIBTORCH;
        stack->has_torch_allocator |= walk->role == MW_PYTORCH;
    }
    struct mw_native_frame frame = {object->path, address - object->bias, 0};
    frame.hash = mw_hash_word(object->path_hash, frame.offset);
    bool is_wanted = (uintptr_t)visit < object->start || (uintptr_t)visit >= object->end;
    for (unsigned i = 0; i < stack->count; i++)
        is_wanted &= stack->frames[i].hash != frame.hash;

    if (is_wanted && stack->first_caller == stack->count) {
        stack->first_caller += walk->role == GO_BETWEEN;
        stack->framework = pool_of(walk->role, true);
    }
    if (is_wanted)
        stack->frames[stack->count++] = frame;
    return stack->count < MW_COUNT(stack->frames) && ++walk->steps < MOST_STEPS ? _URC_NO_REASON
                                                                                : _URC_END_OF_STACK;
}

/* Where a return address has no unwind entry, libgcc reads the code there in search of a signal
 * frame. At the base of a coroutine's stack the address may be anything, so the linker sends the
 * look-up through here, and the walk ends before that read. */
static MW_THREAD_LOCAL jmp_buf *way_out;

static bool is_readable_code(uintptr_t address)
{
    uintptr_t word = address & ~(uintptr_t)7;

    return mw_is_readable((const void *)word) && mw_is_readable((const void *)(word + 16));
}

/* A libgcc that was built for an older glibc searches under the loader's lock. Linkers write the
 * index in one form: a count, and pairs of a function and its entry, all relative to the index. */
static const void *entry_from_index(uintptr_t address, void **bases)
{
    enum { USUAL_FORM = 0x3b031b01, COUNT = 2, PAIRS = 3, LENGTH_IN_ENTRY = 3 };
    struct mapping mapping;

    if (lock_free_finder()(address, &mapping) != 0 || !mapping.frame_index ||
        mapping.frame_index[0] != USUAL_FORM)
        return NULL;
    const int32_t *pairs = mapping.frame_index + PAIRS;
    const char *index = (const char *)mapping.frame_index;
    size_t low = 0, high = (size_t)mapping.frame_index[COUNT];
    while (low < high) {
        size_t middle = (low + high) / 2;
        if ((uintptr_t)(index + pairs[2 * middle]) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low)
        return NULL;
    const char *function = index + pairs[2 * low - 2];
    const uint32_t *entry = (const uint32_t *)(index + pairs[2 * low - 1]);
    bases[0] = bases[1] = NULL;
    bases[2] = (void *)function;
    return address - (uintptr_t)function < entry[LENGTH_IN_ENTRY] ? entry : NULL;
}

static MW_THREAD_LOCAL bool avoids_the_loader;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
const void *__real__Unwind_Find_FDE(void *address, void *bases);
const void *__wrap__Unwind_Find_FDE(void *address, void *bases);

const void *__wrap__Unwind_Find_FDE(void *address, void *bases)
{
    const void *entry = avoids_the_loader ? entry_from_index((uintptr_t)address, bases)
                                          : __real__Unwind_Find_FDE(address, bases);

    if (!entry && way_out && !is_readable_code((uintptr_t)address))
        _longjmp(*way_out, 1);
    return entry;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static void unwind(_Unwind_Trace_Fn visitor, void *data)
{
    jmp_buf landing, *outer = way_out;

    way_out = &landing;
    if (!_setjmp(landing))
        _Unwind_Backtrace(visitor, data);
    way_out = outer;
}

void mw_native_stack(struct mw_native_stack *stack)
{
    *stack = (struct mw_native_stack){0};
    unwind(visit, &(struct walk){.stack = stack});
}

void mw_native_start(void)
{
    lock_free_finder();
}

static bool is_in_a_runtime(uintptr_t address)
{
    struct mw_native_object object;

    return mw_native_object_at(address, &object) &&
           (role_of(object.path, object.path_hash) == GO_BETWEEN ||
            (uintptr_t)visit - object.start < object.end - object.start);
}

struct ascent {
    uintptr_t from, caller;
    unsigned steps;
    bool is_past;
};

static _Unwind_Reason_Code ascend(struct _Unwind_Context *context, void *data)
{
    struct ascent *ascent = data;
    uintptr_t address = _Unwind_GetIP(context) - 1;

    if (ascent->is_past && !is_in_a_runtime(address))
        ascent->caller = address;
    /* A frame that a signal has interrupted is at its instruction, and not after it. */
    ascent->is_past |= ascent->from - address <= 1;
    return ascent->caller || ++ascent->steps == MOST_STEPS ? _URC_END_OF_STACK : _URC_NO_REASON;
}

uintptr_t mw_native_past_runtimes(uintptr_t address)
{
    enum { STACK_NEEDED = 8 << 10 };
    struct ascent ascent = {.from = address};

    if (!lock_free_finder() || !is_in_a_runtime(address) || !mw_stack_has_room(STACK_NEEDED))
        return address;
    bool outer = avoids_the_loader;
    avoids_the_loader = true;
    unwind(ascend, &ascent);
    avoids_the_loader = outer;
    return ascent.caller && ascent.caller != UINTPTR_MAX ? ascent.caller : address;
}

struct search {
    const struct mw_code *functions;
    unsigned count, steps;
    bool is_found;
};

static _Unwind_Reason_Code compare(struct _Unwind_Context *context, void *data)
{
    struct search *search = data;
    uintptr_t address = _Unwind_GetIP(context) - 1;

    for (unsigned i = 0; i < search->count; i++)
        search->is_found |= address - search->functions[i].start < search->functions[i].size;
    return search->is_found || ++search->steps == MOST_STEPS ? _URC_END_OF_STACK : _URC_NO_REASON;
}

bool mw_native_is_under(const struct mw_code *functions, unsigned count)
{
    struct search search = {.functions = functions, .count = count};

    unwind(compare, &search);
    return search.is_found;
}
