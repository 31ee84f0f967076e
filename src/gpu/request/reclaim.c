/* PyTorch may wait for its own locks, the GIL or the GPU, and the caller may be what those wait
 * for. So a thread of ours does the work, and the caller can leave it behind. */
#include "gpu/request/reclaim.h"

#include "base/message.h"
#include "base/options.h"
#include "base/system.h"
#include "gpu/card/limit.h"
#include "gpu/card/pools.h"
#include "gpu/context/gate.h"
#include "gpu/context/visit.h"
#include "gpu/request/enter.h"
#include "gpu/watch/tensors.h"
#include "stack/native.h"
#include "tensors/empty_cache.h"

/* Worth it for a call that does not say what it needs. */
#define LEAST_IDLE (8 * MW_MIB)

enum { LONGEST_WAIT_MS = 3000, MOST_SKIPS = 1024 };

/* Its starter fills it in, and the thread owns it until it lowers `is_running`. */
static struct {
    atomic_bool is_running;
    _Atomic(uint64_t) deadline_ms;
    struct mw_card *card;
    bool empties_torch;
    uint64_t lacking;
} errand;

/* A library that fails at each step, and has a way round, must not pay for this each time. */
static atomic_uint skips, next_skips;

static void say_once(uint64_t from_torch, uint64_t from_pools)
{
    static atomic_bool is_said;

    if (!atomic_exchange(&is_said, true))
        mw_say("GPU %d was full, so %s that lay idle in %s was released for another use.",
               errand.card->device, MW_SIZE(from_torch + from_pools),
               !from_pools   ? "PyTorch's cache"
               : !from_torch ? "the driver's pools"
                             : "PyTorch's cache and the driver's pools");
}

static void release(void)
{
    /* First, and with no lock of PyTorch's held: a kernel may be waiting for the program. */
    if (MW_DRIVER(cuCtxSynchronize)() != CUDA_SUCCESS || mw_milliseconds() >= errand.deadline_ms)
        return;
    uint64_t from_pools = mw_pools_trim(errand.card), live = mw_card_usage(errand.card).live;
    if (errand.empties_torch && from_pools < errand.lacking)
        mw_libtorch_empty_cache();
    uint64_t from_torch = mw_excess(live, mw_card_usage(errand.card).live);
    if (from_torch + from_pools < errand.lacking)
        return;
    skips = next_skips = 0;
    say_once(from_torch, from_pools);
}

static void finish(void *unused)
{
    (void)unused;
    mw_gate_end_errand();
    errand.is_running = false;
}

static void *run(void *unused)
{
    struct mw_visit visit;

    /* Python ends a thread that asks for the GIL too late. */
    pthread_cleanup_push(finish, NULL);
    /* With no context current, the runtime would make one on GPU 0. */
    if (mw_visit_device(&visit, errand.card->device)) {
        release();
        mw_visit_end(&visit);
    }
    pthread_cleanup_pop(true);
    return unused;
}

static bool await_errand(void)
{
    for (unsigned round = 0; errand.is_running && mw_milliseconds() < errand.deadline_ms;)
        mw_back_off(&round);
    return !errand.is_running;
}

/* PyTorch empties its own cache when it is refused, and holds its lock meanwhile. */
static bool is_torch_asking(void)
{
    struct mw_native_stack stack;

    mw_native_stack(&stack);
    return stack.has_torch_allocator;
}

static bool is_skipped(void)
{
    unsigned left = skips;

    while (left && !atomic_compare_exchange_weak(&skips, &left, left - 1))
        continue;
    return left;
}

bool mw_reclaim(int device, uint64_t size)
{
    MW_KEEP_ERRNO;
    struct mw_card *card = mw_config.reclaim == MW_ON ? mw_enter_card(device) : NULL;
    uint64_t in_torch = card ? mw_tensors_idle(card) : 0;
    size_t available;

    if (!card || (!in_torch && !card->uses_pools) || mw_bypass & MW_BYPASS_CAPTURES)
        return false;
    in_torch = in_torch && !is_torch_asking() ? in_torch : 0;
    uint64_t idle = in_torch + mw_pools_idle(card);
    if (!idle || !mw_card_survey(card, &available))
        return false;
    uint64_t lacking =
        size ? mw_max(mw_excess(size, mw_min(available, mw_limit_room(card))), 1) : LEAST_IDLE;
    if (idle < lacking)
        return false;
    if (atomic_exchange(&errand.is_running, true))
        return await_errand();
    if (is_skipped() || !mw_gate_begin_errand()) {
        errand.is_running = false;
        return false;
    }
    errand.deadline_ms = mw_milliseconds() + LONGEST_WAIT_MS;
    errand.card = card;
    errand.empties_torch = in_torch;
    errand.lacking = lacking;
    skips = next_skips; /* until it has proved useful */
    next_skips = (unsigned)mw_min(2 * next_skips + 1, MOST_SKIPS);
    if (mw_start_thread(run, NULL, "memweir-reclaim"))
        return await_errand();
    finish(NULL);
    return false;
}
