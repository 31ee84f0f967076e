/* Events, on streams and on whole contexts. */
#include "driver.h"

#include <time.h>

struct CUevent_st {
    LIST_ENTRY(CUevent_st) link;
    CUcontext context;
    uint64_t context_serial;
    struct marker marker;
    struct capture_point point; /* when last recorded in a capture */
    double milliseconds;        /* host time of the record; 0 before the first */
    unsigned flags, polls;
    bool live;
};

/* Live events are listed only so that leak checkers can reach them. */
static LIST_HEAD(, CUevent_st) live_events, spare_events;

static CUresult event_check(CUevent event)
{
    if (!event || !event->live)
        return CUDA_ERROR_INVALID_HANDLE;
    if (!event->context->live || event->context->serial != event->context_serial)
        return CUDA_ERROR_CONTEXT_IS_DESTROYED;
    return devices[event->context->device].sticky;
}

CUresult cuEventCreate(CUevent *out, unsigned flags)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE(out && flags < 2 * CU_EVENT_INTERPROCESS);
    REQUIRE(!(flags & CU_EVENT_INTERPROCESS) || (flags & CU_EVENT_DISABLE_TIMING));
    CUevent event = LIST_FIRST(&spare_events);
    if (event)
        LIST_REMOVE(event, link);
    else
        event = new_object(sizeof *event);
    CUcontext context = context_top()->owner;
    *event = (struct CUevent_st){
        .context = context, .context_serial = context->serial, .flags = flags, .live = true};
    LIST_INSERT_HEAD(&live_events, event, link);
    *out = event;
    return CUDA_SUCCESS;
}

static CUresult destroy(CUevent event)
{
    CUresult result = event_check(event);
    if (result == CUDA_ERROR_INVALID_HANDLE)
        return result;
    marker_clear(&event->marker);
    event->live = false;
    LIST_REMOVE(event, link);
    LIST_INSERT_HEAD(&spare_events, event, link);
    return result;
}

static CUresult begin_record(CUevent event, CUcontext context)
{
    TRY(event_check(event));
    if (event->context != context->owner)
        return CUDA_ERROR_INVALID_HANDLE;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    event->milliseconds = (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
    event->point = (struct capture_point){0};
    event->polls = 0;
    marker_clear(&event->marker);
    return CUDA_SUCCESS;
}

static CUresult record(CUevent event, CUstream stream, unsigned flags)
{
    TRY(stream_use(&stream));
    if (flags)
        return flags == CU_EVENT_RECORD_EXTERNAL ? CUDA_ERROR_NOT_SUPPORTED
                                                 : CUDA_ERROR_INVALID_VALUE;
    TRY(begin_record(event, stream->context));
    if (stream->capture)
        return capture_record(stream, &event->point);
    mark_predecessors(&event->marker, stream);
    return CUDA_SUCCESS;
}

static CUresult await(CUevent event, bool block)
{
    TRY(event_check(event));
    TRY(capture_refuse_point(&event->point));
    TRY(capture_refuse_unsafe());
    int device = event->context->device;
    struct marker pending = {0};
    marker_merge(&pending, &event->marker);
    if (!block)
        return work_poll(&pending, &event->polls);
    work_wait(&pending);
    pools_trim();
    return devices[device].sticky;
}

static CUresult elapsed(float *out, CUevent start, CUevent end)
{
    TRY(event_check(start));
    TRY(event_check(end));
    TRY(capture_refuse_point(&start->point));
    TRY(capture_refuse_point(&end->point));
    if (start->milliseconds == 0 || end->milliseconds == 0 ||
        ((start->flags | end->flags) & CU_EVENT_DISABLE_TIMING))
        return CUDA_ERROR_INVALID_HANDLE;
    if (!marker_reached(&start->marker) || !marker_reached(&end->marker))
        return CUDA_ERROR_NOT_READY;
    return ANSWER(out, (float)(end->milliseconds - start->milliseconds));
}

static CUresult stream_wait(CUstream stream, CUevent event, unsigned flags)
{
    REQUIRE(flags <= CU_EVENT_WAIT_EXTERNAL);
    TRY(stream_use(&stream));
    TRY(event_check(event));
    if (event->point.capture_id)
        return capture_join(stream, &event->point);
    if (marker_reached(&event->marker))
        return CUDA_SUCCESS;
    TRY(capture_refuse_stream(stream, CUDA_ERROR_STREAM_CAPTURE_ISOLATION));
    struct work work = {.kind = WORK_WAIT};
    marker_merge(&work.after, &event->marker);
    return work_submit(stream, &work);
}

CUresult cuCtxRecordEvent(CUcontext context, CUevent event)
{
    ENTER(NEEDS_INIT);
    TRY(context_resolve(&context));
    TRY(capture_refuse_context(context));
    TRY(begin_record(event, context));
    mark_context(&event->marker, context);
    return CUDA_SUCCESS;
}

CUresult cuCtxWaitEvent(CUcontext context, CUevent event)
{
    ENTER(NEEDS_INIT);
    TRY(context_resolve(&context));
    TRY(event_check(event));
    TRY(capture_refuse_context(context));
    if (capture_refuse_point(&event->point))
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    marker_merge(&context->gate, &event->marker);
    return CUDA_SUCCESS;
}

// clang-format off
CALL(cuEventDestroy, NEEDS_INIT, (CUevent event), destroy(event))
CALL(cuEventDestroy_v2, NEEDS_INIT, (CUevent event), destroy(event))
CALL(cuEventQuery, NEEDS_INIT, (CUevent event), await(event, false))
CALL(cuEventSynchronize, NEEDS_INIT, (CUevent event), await(event, true))
CALL(cuEventElapsedTime, NEEDS_INIT, (float *out, CUevent start, CUevent end),
     elapsed(out, start, end))
CALL(cuEventElapsedTime_v2, NEEDS_INIT, (float *out, CUevent start, CUevent end),
     elapsed(out, start, end))
STREAM_CALL(cuEventRecord, _ptsz, (CUevent event, CUstream stream), record(event, ON(stream), 0))
STREAM_CALL(cuEventRecordWithFlags, _ptsz, (CUevent event, CUstream stream, unsigned flags),
            record(event, ON(stream), flags))
STREAM_CALL(cuStreamWaitEvent, _ptsz, (CUstream stream, CUevent event, unsigned flags),
            stream_wait(ON(stream), event, flags))
// clang-format on
