/* Pending work and its order. There is no device thread: whoever waits runs the work that the
 * wait needs, and no more, so a missing wait always shows.
 *
 * Sequence numbers rise across all streams, so a place in a recycled stream reads as reached. */
#include "driver.h"

enum { QUEUE_DEPTH = 4096, POLLS_TO_FINISH = 16 };

static LIST_HEAD(, CUstream_st) busy_streams;
static uint64_t last_sequence, last_visit;

static bool place_reached(struct place place)
{
    return !place.stream->head || place.stream->head->sequence > place.sequence;
}

static void marker_add(struct marker *marker, struct place place)
{
    if (place_reached(place))
        return;
    for (size_t i = 0; i < marker->count; i++) {
        struct place *known = &marker->places[i];
        if (known->stream == place.stream) {
            known->sequence = known->sequence > place.sequence ? known->sequence : place.sequence;
            return;
        }
    }
    struct place *places = realloc(marker->places, (marker->count + 1) * sizeof *places);
    if (!places)
        fatal("the host is out of memory");
    places[marker->count++] = place;
    marker->places = places;
}

void marker_clear(struct marker *marker)
{
    free(marker->places);
    *marker = (struct marker){0};
}

void marker_merge(struct marker *marker, const struct marker *other)
{
    for (size_t i = 0; i < other->count; i++)
        marker_add(marker, other->places[i]);
}

bool marker_reached(const struct marker *marker)
{
    for (size_t i = 0; i < marker->count; i++)
        if (!place_reached(marker->places[i]))
            return false;
    return true;
}

static void mark_tail(struct marker *marker, CUstream stream)
{
    if (stream->head)
        marker_add(marker, (struct place){stream, stream->tail->sequence});
}

void mark_stream(struct marker *marker, CUstream stream)
{
    mark_tail(marker, stream);
    if (stream != stream->context->legacy)
        return;
    for (CUstream other = LIST_FIRST(&busy_streams); other; other = LIST_NEXT(other, busy))
        if (other->context == stream->context && stream_is_blocking(other))
            mark_tail(marker, other);
}

void mark_predecessors(struct marker *marker, CUstream stream)
{
    mark_stream(marker, stream);
    if (stream_is_blocking(stream))
        mark_tail(marker, stream->context->legacy);
    marker_merge(marker, &stream->context->gate);
    marker_merge(marker, &stream->context->owner->gate);
}

void mark_context(struct marker *marker, CUcontext context)
{
    for (CUstream stream = LIST_FIRST(&busy_streams); stream; stream = LIST_NEXT(stream, busy))
        if (!context || stream->context == context || stream->context->owner == context)
            mark_tail(marker, stream);
}

/* The search recurses once for each stream at most. */
static CUstream next_toward(const struct marker *marker);

/* Returns a stream whose first work can run now and brings `stream` closer to moving. */
static CUstream next_for(CUstream stream)
{
    const struct work *work = stream->head;
    if (stream->visit == last_visit || work->running)
        return NULL;
    stream->visit = last_visit;
    if (!marker_reached(&work->after))
        return next_toward(&work->after);
    if (!work->wait_flag || work_flags[work->wait_flag])
        return stream;

    for (CUstream other = LIST_FIRST(&busy_streams); other; other = LIST_NEXT(other, busy)) {
        const struct work *setter = other->head;
        while (setter && setter->set_flag != work->wait_flag)
            setter = setter->next;
        CUstream next = setter ? next_for(other) : NULL;
        if (next)
            return next;
    }
    return NULL;
}

static CUstream next_toward(const struct marker *marker)
{
    for (size_t i = 0; i < marker->count; i++) {
        struct place place = marker->places[i];
        CUstream next = place_reached(place) ? NULL : next_for(place.stream);
        if (next)
            return next;
    }
    return NULL;
}

static void complete_first(CUstream stream)
{
    struct work *work = stream->head;
    work->running = true;
    effect_apply(work, stream);
    if (work->set_flag)
        work_flags[work->set_flag] = true;

    stream->head = work->next;
    stream->depth--;
    if (!stream->head) {
        LIST_REMOVE(stream, busy);
        if (!stream->live)
            stream_end(stream);
    }
    statistics.pending -= work->kind != WORK_WAIT;
    marker_clear(&work->after);
    free(work->staging);
    free(work);
    driver_wake();
}

static bool run_toward(const struct marker *marker)
{
    bool ran = false;
    for (;; ran = true) {
        last_visit++;
        CUstream next = next_toward(marker);
        if (!next)
            break;
        complete_first(next);
    }
    if (ran)
        blocks_reap();
    return marker_reached(marker);
}

void work_advance(struct marker *marker)
{
    run_toward(marker);
    marker_clear(marker);
}

void work_wait(struct marker *marker)
{
    statistics.waits++;
    if (!marker_reached(marker)) {
        statistics.blocking_waits++;
        while (!run_toward(marker))
            driver_sleep();
        blocks_reap();
    }
    marker_clear(marker);
}

CUresult work_poll(struct marker *marker, unsigned *polls)
{
    bool reached = marker_reached(marker) || (++*polls >= POLLS_TO_FINISH && run_toward(marker));
    if (reached)
        *polls = 0;
    marker_clear(marker);
    return reached ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

/* A real queue is finite too. Without this, a program that never waits would grow without end. */
static void drain_half(CUstream stream)
{
    const struct work *middle = stream->head;
    for (int i = 0; i < QUEUE_DEPTH / 2; i++)
        middle = middle->next;
    struct marker marker = {0};
    marker_add(&marker, (struct place){stream, middle->sequence});
    work_advance(&marker);
}

CUresult work_submit(CUstream stream, const struct work *work)
{
    if (stream->capture) {
        CUgraph graph;
        TRY(capture_step(stream, &graph));
        graph_append(graph, work);
        return CUDA_SUCCESS;
    }
    struct work *queued = new_object(sizeof *queued);
    *queued = *work;
    queued->next = NULL;
    queued->sequence = ++last_sequence;
    mark_predecessors(&queued->after, stream);
    effect_bind(queued);

    if (stream->head) {
        stream->tail->next = queued;
    } else {
        stream->head = queued;
        LIST_INSERT_HEAD(&busy_streams, stream, busy);
    }
    stream->tail = queued;
    statistics.pending += work->kind != WORK_WAIT;
    driver_wake();
    if (++stream->depth % QUEUE_DEPTH == 0)
        drain_half(stream);
    return CUDA_SUCCESS;
}

static bool touches(const struct work *work, const struct operand *operand, uint64_t address,
                    uint64_t size)
{
    return operand->block_id && operand->address < address + size &&
           address < operand->address + operand_extent(work, operand);
}

static bool marker_covers(const struct marker *marker, CUstream stream, const struct work *work)
{
    for (size_t i = 0; i < marker->count; i++)
        if (marker->places[i].stream == stream)
            return marker->places[i].sequence >= work->sequence;
    return false;
}

const struct work *work_pending_on(uint64_t address, uint64_t size, CUcontext next_user,
                                   CUstream *stream)
{
    for (*stream = LIST_FIRST(&busy_streams); *stream; *stream = LIST_NEXT(*stream, busy))
        for (const struct work *work = (*stream)->head; work; work = work->next)
            if ((touches(work, &work->dst, address, size) ||
                 touches(work, &work->src, address, size)) &&
                !(next_user && marker_covers(&next_user->gate, *stream, work)))
                return work;
    return NULL;
}
