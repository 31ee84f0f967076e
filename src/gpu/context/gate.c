#include "gpu/context/gate.h"

#include "base/system.h"
#include "gpu/context/order.h"
#include "gpu/context/visit.h"

/* A wait this old has long been inside the driver, where the real free would have been too. Its
 * kernel may be waiting for the very thread that wants to capture. */
enum { LONGEST_DRAIN_MS = 10000 };

/* Even on an idle GPU an event takes a moment to complete. */
enum { EVENT_QUERIES = 3, EVENT_PAUSE_MICROSECONDS = 50 };

static bool settle_current(struct mw_context *context, bool may_order)
{
    return (may_order && mw_order_work(context)) || mw_settle_current(context);
}

bool mw_gate_settle(struct mw_context *context, bool may_order)
{
    CUcontext current, owner = context->handle;

    if (!mw_context_may_cache(context) || MW_DRIVER(cuCtxGetCurrent)(&current) != CUDA_SUCCESS)
        return false;
    if (current == owner)
        return settle_current(context, may_order);

    /* Whether a free works with no usable context current is for the driver to say. */
    const struct mw_context *other = mw_context_find(current);
    if (!other || other->reasons.failing || MW_DRIVER(cuCtxPushCurrent_v2)(owner) != CUDA_SUCCESS)
        return false;
    bool settled = settle_current(context, may_order);
    mw_context_pop();
    return settled;
}

static atomic_uint errands;

bool mw_gate_begin_errand(void)
{
    errands++;
    if (!(mw_bypass & MW_BYPASS_CAPTURES))
        return true;
    errands--;
    return false;
}

void mw_gate_end_errand(void)
{
    errands--;
}

static bool is_waiting(const struct mw_context *context)
{
    for (int slot = 0; slot < MW_ARENA_SLOTS; slot++) {
        struct mw_arena *arena = context->arenas.slots[slot].arena;
        if (arena && mw_arena_is_settling(arena))
            return true;
    }
    /* The free of a packed or a spilled block waits for the peers too. */
    MW_EACH_CONTEXT (owner)
        if ((owner == context || context->reasons.linked) &&
            (owner->gate.spills_settling ||
             (owner->arenas.packed && mw_packed_is_settling(owner->arenas.packed))))
            return true;
    return context->gate.quiet || errands;
}

void mw_gate_drain(struct mw_context *context)
{
    uint64_t deadline = mw_milliseconds() + LONGEST_DRAIN_MS;

    for (unsigned round = 0; is_waiting(context) && mw_milliseconds() < deadline;)
        mw_back_off(&round);
}

CUresult mw_gate_begin_capture(struct mw_context *context, const struct mw_call *call)
{
    mw_bypass++;
    MW_EACH_CONTEXT (other)
        if (other == context || !context)
            mw_gate_drain(other);

    CUresult status = mw_driver_call(call);
    if (status != CUDA_SUCCESS) {
        mw_bypass--;
    } else if (context) {
        mw_gate_note_captured(context);
        context->reasons.open_captures++;
    }
    return status;
}

void mw_gate_end_capture(struct mw_context *context)
{
    unsigned open = context ? context->reasons.open_captures : 0;

    while (open && !atomic_compare_exchange_weak(&context->reasons.open_captures, &open, open - 1))
        continue;
    if (open)
        mw_bypass--;
}

void mw_gate_note_captured(struct mw_context *context)
{
    context->reasons.captured = true;
}

void mw_gate_note_non_blocking_stream(struct mw_gate *gate)
{
    gate->has_non_blocking_streams = true;
}

static bool event_shows_idle(const struct mw_context *context)
{
    CUevent event;

    if (MW_DRIVER(cuEventCreate)(&event, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS)
        return false;
    CUresult status = MW_DRIVER(cuCtxRecordEvent)(context->handle, event);
    if (status == CUDA_SUCCESS) {
        for (int query = 1; (status = MW_DRIVER(cuEventQuery)(event)) == CUDA_ERROR_NOT_READY &&
                            query < EVENT_QUERIES;
             query++)
            mw_sleep_microseconds(EVENT_PAUSE_MICROSECONDS);
    }
    MW_DRIVER(cuEventDestroy_v2)(event);
    return status == CUDA_SUCCESS;
}

/* Before 12.5 there is no query for a whole context. The legacy stream speaks for all blocking
 * streams; for the others, only a wait that came after the last launch does. */
static bool streams_show_idle(const struct mw_context *context)
{
    return (!context->gate.has_non_blocking_streams ||
            context->gate.launches == context->gate.launches_awaited) &&
           MW_DRIVER(cuStreamQuery)(CU_STREAM_LEGACY) == CUDA_SUCCESS;
}

static bool is_idle(const struct mw_context *context)
{
    struct mw_visit visit;

    if (!mw_visit_begin(&visit, context))
        return false;
    bool idle = mw_driver_find(MW_ID_cuCtxRecordEvent) ? event_shows_idle(context)
                                                       : streams_show_idle(context);
    mw_visit_end(&visit);
    return idle;
}

bool mw_gate_begin_own_quiet(struct mw_context *context)
{
    struct mw_gate *gate = &context->gate;

    if (atomic_exchange(&gate->quiet, true))
        return false;
    if (!(mw_bypass & MW_BYPASS_CAPTURES) && !context->reasons.failing && !gate->closing &&
        !gate->launching && is_idle(context))
        return true;
    mw_gate_end_quiet(context);
    return false;
}

bool mw_gate_begin_quiet(struct mw_context *context)
{
    return !context->reasons.linked && mw_gate_begin_own_quiet(context);
}

void mw_gate_end_quiet(struct mw_context *context)
{
    MW_DEBUG_CHECK(context->gate.quiet);
    context->gate.quiet = false;
}

/* Once `announced` is raised no quiet spell can begin, so this waits for one at most. */
static void announce(struct mw_gate *gate, atomic_uint *announced)
{
    ++*announced;
    for (unsigned round = 0; gate->quiet;)
        mw_back_off(&round);
}

void mw_gate_begin_launch(struct mw_gate *gate)
{
    announce(gate, &gate->launching);
}

void mw_gate_end_launch(struct mw_gate *gate)
{
    gate->launches++;
    gate->launching--;
}

void mw_gate_begin_closing(struct mw_gate *gate)
{
    announce(gate, &gate->closing);
}

void mw_gate_end_closing(struct mw_gate *gate)
{
    MW_CHECK(gate->closing);
    gate->closing--;
}
