/* Stream capture: which calls it forbids, and on which threads. */
#include "driver.h"

struct capture {
    LIST_ENTRY(capture) link;
    LIST_HEAD(, CUstream_st) streams;
    CUstream origin;
    CUgraph graph;
    CUstreamCaptureMode mode;
    uint64_t id, thread;
    bool invalidated, owns_graph;
};

static LIST_HEAD(, capture) captures;
static uint64_t last_id;
static __thread CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

static bool forbids_unsafe_calls(const struct capture *capture, CUcontext context)
{
    (void)context;
    if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return false;
    if (capture->thread == thread_id())
        return capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    return capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
           thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

static bool has_stream_of(const struct capture *capture, CUcontext context)
{
    for (CUstream each = LIST_FIRST(&capture->streams); each; each = LIST_NEXT(each, captured))
        if (each->context == context || each->context->owner == context)
            return true;
    return false;
}

static bool has_blocking_stream_of(const struct capture *capture, CUcontext context)
{
    for (CUstream each = LIST_FIRST(&capture->streams); each; each = LIST_NEXT(each, captured))
        if (each->context == context && stream_is_blocking(each))
            return true;
    return false;
}

static CUresult refuse(bool (*in_the_way)(const struct capture *, CUcontext), CUcontext context,
                       CUresult code)
{
    CUresult result = CUDA_SUCCESS;
    for (struct capture *each = LIST_FIRST(&captures); each; each = LIST_NEXT(each, link)) {
        if (in_the_way(each, context)) {
            each->invalidated = true;
            result = code;
        }
    }
    return result;
}

CUresult capture_refuse_unsafe(void)
{
    return refuse(forbids_unsafe_calls, NULL, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

CUresult capture_refuse_context(CUcontext context)
{
    return refuse(has_stream_of, context, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

CUresult capture_refuse_legacy(CUcontext context)
{
    return refuse(has_blocking_stream_of, context, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
}

CUresult capture_refuse_stream(CUstream stream, CUresult code)
{
    if (!stream->capture)
        return CUDA_SUCCESS;
    if (stream->capture->invalidated)
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    stream->capture->invalidated = true;
    return code;
}

static struct capture *capture_of(const struct capture_point *point)
{
    struct capture *capture = LIST_FIRST(&captures);
    while (capture && capture->id != point->capture_id)
        capture = LIST_NEXT(capture, link);
    return capture;
}

CUresult capture_refuse_point(const struct capture_point *point)
{
    if (!point->capture_id)
        return CUDA_SUCCESS;
    struct capture *capture = capture_of(point);
    if (capture)
        capture->invalidated = true;
    return CUDA_ERROR_CAPTURED_EVENT;
}

CUresult capture_step(CUstream stream, CUgraph *graph)
{
    if (stream->capture->invalidated)
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    stream->captured_step++;
    *graph = stream->capture->graph;
    return CUDA_SUCCESS;
}

CUresult capture_record(CUstream stream, struct capture_point *point)
{
    if (stream->capture->invalidated)
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    *point = (struct capture_point){stream->capture->id, stream->captured_step, stream};
    return CUDA_SUCCESS;
}

static void enrol(struct capture *capture, CUstream stream)
{
    stream->capture = capture;
    stream->captured_step = stream->joined_step = 0;
    LIST_INSERT_HEAD(&capture->streams, stream, captured);
}

CUresult capture_join(CUstream stream, const struct capture_point *point)
{
    struct capture *capture = capture_of(point);
    if (!capture)
        return CUDA_ERROR_CAPTURED_EVENT;
    if (capture->invalidated)
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    if (stream == stream->context->legacy) {
        capture->invalidated = true;
        return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    }
    if (stream->capture && stream->capture != capture) {
        capture->invalidated = stream->capture->invalidated = true;
        return CUDA_ERROR_STREAM_CAPTURE_MERGE;
    }
    if (!stream->capture)
        enrol(capture, stream);

    /* The waiting stream takes over the duty to be joined. */
    CUstream source = point->stream;
    if (source != stream && source != capture->origin && source->capture == capture &&
        point->step > source->joined_step) {
        source->joined_step = point->step;
        stream->captured_step++;
    }
    return CUDA_SUCCESS;
}

static void dissolve(struct capture *capture, bool keep_graph)
{
    for (CUstream each = LIST_FIRST(&capture->streams); each; each = LIST_NEXT(each, captured))
        each->capture = NULL;
    if (capture->owns_graph && !keep_graph)
        graph_release(capture->graph);
    LIST_REMOVE(capture, link);
    free(capture);
}

void capture_abandon(CUstream stream)
{
    struct capture *capture = stream->capture;
    if (!capture)
        return;
    if (stream == capture->origin) {
        dissolve(capture, false);
        return;
    }
    capture->invalidated |= stream->captured_step != stream->joined_step;
    stream->capture = NULL;
    LIST_REMOVE(stream, captured);
}

static CUresult begin(CUstream stream, CUstreamCaptureMode mode, CUgraph graph)
{
    REQUIRE(mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    TRY(stream_find(&stream));
    if (stream == stream->context->legacy)
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (stream->capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    struct capture *capture = new_object(sizeof *capture);
    *capture = (struct capture){.origin = stream,
                                .graph = graph ? graph : graph_create(),
                                .owns_graph = !graph,
                                .mode = mode,
                                .id = ++last_id,
                                .thread = thread_id()};
    enrol(capture, stream);
    LIST_INSERT_HEAD(&captures, capture, link);
    return CUDA_SUCCESS;
}

static CUresult end(CUstream stream, CUgraph *out)
{
    TRY(stream_find(&stream));
    struct capture *capture = stream->capture;
    if (out)
        *out = NULL;
    if (!capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    if (stream != capture->origin) {
        capture->invalidated = true;
        return CUDA_ERROR_STREAM_CAPTURE_UNMATCHED;
    }
    if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED && capture->thread != thread_id())
        return CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;

    CUresult result = capture->invalidated ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
    for (CUstream each = LIST_FIRST(&capture->streams); each; each = LIST_NEXT(each, captured))
        if (!result && each != stream && each->captured_step != each->joined_step)
            result = CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
    if (out && !result)
        *out = capture->graph;
    dissolve(capture, out && !result);
    return result;
}

/* Graphs keep no edges, so a capture has no dependencies to report. */
static CUresult describe(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                         CUgraph *graph, const CUgraphNode **nodes, const CUgraphEdgeData **edges,
                         size_t *count)
{
    TRY(stream_find(&stream));
    for (struct capture *each = LIST_FIRST(&captures); each; each = LIST_NEXT(each, link))
        if (stream == stream->context->legacy && has_blocking_stream_of(each, stream->context))
            return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    const struct capture *capture = stream->capture;
    if (!capture)
        return ANSWER(status, CU_STREAM_CAPTURE_STATUS_NONE);
    if (id)
        *id = capture->id;
    if (graph)
        *graph = capture->graph;
    if (nodes)
        *nodes = NULL;
    if (edges)
        *edges = NULL;
    if (count)
        *count = 0;
    return ANSWER(status, capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                               : CU_STREAM_CAPTURE_STATUS_ACTIVE);
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    ENTER(NEEDS_INIT);
    REQUIRE(mode && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    CUstreamCaptureMode previous = thread_mode;
    thread_mode = *mode;
    *mode = previous;
    return CUDA_SUCCESS;
}

// clang-format off
STREAM_CALL(cuStreamBeginCapture, _ptsz, (CUstream stream),
            begin(ON(stream), CU_STREAM_CAPTURE_MODE_GLOBAL, NULL))
STREAM_CALL(cuStreamBeginCapture_v2, _ptsz, (CUstream stream, CUstreamCaptureMode mode),
            begin(ON(stream), mode, NULL))
STREAM_CALL(cuStreamBeginCaptureToGraph, _ptsz,
            (CUstream stream, CUgraph graph, const CUgraphNode *nodes,
             const CUgraphEdgeData *edges, size_t count, CUstreamCaptureMode mode),
            graph && (nodes || (!count && !edges)) ? begin(ON(stream), mode, graph)
                                                   : CUDA_ERROR_INVALID_VALUE)
STREAM_CALL(cuStreamEndCapture, _ptsz, (CUstream stream, CUgraph *out), end(ON(stream), out))
STREAM_CALL(cuStreamIsCapturing, _ptsz, (CUstream stream, CUstreamCaptureStatus *status),
            describe(ON(stream), status, NULL, NULL, NULL, NULL, NULL))
STREAM_CALL(cuStreamGetCaptureInfo, _ptsz,
            (CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id),
            describe(ON(stream), status, id, NULL, NULL, NULL, NULL))
STREAM_CALL(cuStreamGetCaptureInfo_v2, _ptsz,
            (CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph,
             const CUgraphNode **nodes, size_t *count),
            describe(ON(stream), status, id, graph, nodes, NULL, count))
STREAM_CALL(cuStreamGetCaptureInfo_v3, _ptsz,
            (CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph,
             const CUgraphNode **nodes, const CUgraphEdgeData **edges, size_t *count),
            describe(ON(stream), status, id, graph, nodes, edges, count))
// clang-format on
