#include "stack/python_roles.h"

#include <stdatomic.h>

#include "base/compiler.h"
#include "record/record.h"
#include "stack/hash.h"

static const struct {
    const char *file;
    uint32_t trait;
    const char *functions[6]; /* none stands for all, and one that ends in _ for a prefix */
} rules[] = {
    {"/torch/nn/modules/module.py", MW_IN_MODEL, {"_call_impl", "_wrapped_call_impl", "__call__"}},
    {"/keras/src/layers/layer.py", MW_IN_MODEL, {"__call__"}},
    {"keras/src/engine/base_layer.py", MW_IN_MODEL, {"__call__"}},
    {"/flax/linen/module.py", MW_IN_MODEL, {"_call_wrapped_method"}},
    {"/torch/optim/", MW_IN_OPTIMIZER, {0}},
    {"/torch/distributed/optim/", MW_IN_OPTIMIZER, {0}},
    {"keras/src/optimizers/", MW_IN_OPTIMIZER, {0}},
    {"/deepspeed/runtime/engine.py", MW_IN_OPTIMIZER, {"_take_model_step"}},
    {"/optax/", MW_IN_OPTIMIZER, {"init_fn", "update_fn"}},
    {"/torch/nn/modules/module.py", MW_IN_LOADING, {"_apply", "to", "cuda", "load_state_dict"}},
    {"/torch/nn/parameter.py", MW_IN_LOADING, {"__deepcopy__", "materialize"}},
    {"/transformers/core_model_loading.py", MW_IN_LOADING, {0}},
    {"/accelerate/utils/modeling.py", MW_IN_LOADING, {0}},
    {"/torch/serialization.py", MW_IN_LOADING | MW_READS_A_FILE, {"load"}},
    {"/torch/jit/_serialization.py", MW_IN_LOADING, {"load"}},
    {"/torch/distributed/checkpoint/state_dict_loader.py", MW_IN_LOADING, {0}},
    {"/safetensors/", MW_IN_LOADING | MW_READS_A_FILE, {"load", "load_file", "load_model"}},
    {"", MW_IN_LOADING, {"from_pretrained", "load_state_dict", "load_weights"}},
    {"/torch/autograd/", MW_STARTS_BACKWARD, {"_engine_run_backward", "backward", "grad"}},
    {"", MW_IN_CLOSURE, {"closure"}},
    {"", MW_IN_CONSTRUCTOR, {"__init__"}},
    {"/transformers/cache_utils.py", MW_IN_KV_CACHE, {0}},
    {"/torch/optim/", MW_IN_FOREACH, {"_multi_tensor_"}},
    {"/torch/nn/parallel/distributed.py", MW_IN_DDP, {0}},
};

static const char *const frameworks[] = {
    "torch", "triton",     "cupy",  "cupyx",    "jax",   "jaxlib",     "flax",
    "rmm",   "tensorflow", "keras", "tf_keras", "numba", "numba_cuda", "cuda",
};

/* The standard library, generated code, and PyTorch run from a checkout. */
static const char *const plumbing[] = {
    "/lib/python3",    "/lib64/python3",  "<frozen ",
    "<eval_with_key>", "/torchinductor_", "/__autograph_generated_file",
    "/torch/nn/",      "/torch/optim/",   "/torch/autograd/",
    "/torch/cuda/",    "/torch/_",        "/torch/serialization.py",
};

enum { RANK_BITS = 2, FACT_BITS = RANK_BITS + MW_COUNT(rules) };
_Static_assert(FACT_BITS <= 30, "the rest of a word must tell files apart");

static bool is_framework(const char *package)
{
    size_t length = strcspn(package, "/");

    for (size_t i = 0; i < MW_COUNT(frameworks); i++)
        if (strncmp(package, frameworks[i], length) == 0 && !frameworks[i][length])
            return true;
    return false;
}

/* Wherever its cache is, Inductor writes xy/cxy….py, named by a hash. */
static bool is_inductors(const char *path, const char *base)
{
    enum { HASH_LENGTH = 52 };

    return base - path >= 4 && *base == 'c' && strcspn(base, "._") == HASH_LENGTH &&
           base[-4] == '/' && memcmp(base - 3, base + 1, 2) == 0;
}

static enum mw_python_rank rank_of(const char *path)
{
    const char *package = strstr(path, "/site-packages/"), *slash = strrchr(path, '/');

    if (package || (package = strstr(path, "/dist-packages/")))
        return is_framework(strchr(package + 1, '/') + 1) ? MW_PLUMBING : MW_LIBRARY;
    for (size_t i = 0; i < MW_COUNT(plumbing); i++)
        if (strstr(path, plumbing[i]))
            return MW_PLUMBING;
    if (slash && is_inductors(path, slash + 1))
        return MW_PLUMBING;
    /* The few lines by which pip starts a package's command say nothing. */
    if (slash && slash - path >= 4 && memcmp(slash - 4, "/bin", 4) == 0 && !strchr(slash, '.'))
        return MW_LIBRARY;
    return MW_USERS_OWN;
}

/* The file's rank, and above it a bit for each rule that applies. */
static MW_COLD uint64_t learn(struct mw_python_name file)
{
    char path[1024];

    mw_python_text(file, path, sizeof path);
    uint64_t facts = rank_of(path);
    for (size_t i = 0; i < MW_COUNT(rules); i++)
        if (strstr(path, rules[i].file))
            facts |= UINT64_C(1) << (RANK_BITS + i);
    return facts;
}

/* Remembered by content, since a str's address may come back with other text. */
static uint32_t facts_of(struct mw_python_name file)
{
    static _Atomic uint64_t known[1024];
    uint64_t hash = mw_hash_bytes(0, file.chars, (size_t)file.length * file.width);
    _Atomic uint64_t *slot = &known[hash % MW_COUNT(known)];
    uint64_t entry = atomic_load_explicit(slot, memory_order_relaxed);

    if ((entry ^ hash) >> FACT_BITS) {
        entry = hash >> FACT_BITS << FACT_BITS | learn(file);
        atomic_store_explicit(slot, entry, memory_order_relaxed);
    }
    return entry & ((1U << FACT_BITS) - 1);
}

static bool is_among(struct mw_python_name name, const char *const *names)
{
    const char *chars = name.chars;

    if (!*names)
        return true;
    for (; *names && name.width == 1 && name.length; names++) {
        size_t length = **names == *chars ? strlen(*names) : 0;
        bool is_prefix = length && (*names)[length - 1] == '_' && length < name.length;
        if ((is_prefix || length == name.length) && memcmp(*names, chars, length) == 0)
            return true;
    }
    return false;
}

struct mw_python_role mw_python_role(const struct mw_python_walk *walk)
{
    uint32_t facts = facts_of(walk->file);
    struct mw_python_role role = {.rank = facts & ((1U << RANK_BITS) - 1)};

    for (uint32_t left = facts >> RANK_BITS; left; left &= left - 1)
        if (is_among(walk->function, rules[__builtin_ctz(left)].functions))
            role.traits |= rules[__builtin_ctz(left)].trait;
    return role;
}
