#include "gpu/device.h"

#include "arena/hit.h"
#include "base/options.h"
#include "gpu/failure.h"
#include "gpu/handlers.h"
#include "gpu/outside.h"
#include "gpu/pressure.h"
#include "gpu/rescue.h"
#include "gpu/spill.h"
#include "gpu/upstream.h"

MW_THREAD_LOCAL unsigned mw_thread_requests;

/* The pitch that the driver gave for one width and element size. */
struct known_pitch {
    struct mw_entry entry;
    size_t pitch;
};

enum { MOST_KNOWN_PITCHES = 1 << 16, LARGEST_ELEMENT = 16 };

/* The program's own call, as it made it. A block that comes of it is counted but never cached. */
static MW_NOINLINE CUresult alloc_directly(struct mw_context *context, CUdeviceptr *out,
                                           size_t size)
{
    uint64_t epoch = context ? mw_arena_epoch(mw_device_arena(context)) : 0;

    mw_thread_misses++;
    if (context && out && !mw_begin_allocation(context->account, size))
        return CUDA_ERROR_OUT_OF_MEMORY;
    CUresult status = MW_REAL(cuMemAlloc_v2)(out, size);
    if (status == CUDA_SUCCESS && context && out && size - 1 < MW_LARGEST_BLOCK)
        mw_arena_adopt(mw_device_arena(context), *out, size, epoch);
    return status;
}

/* Uses up one of the stacks that are owed, if any is. */
static bool is_to_be_noted(struct mw_context *context)
{
    unsigned owed = context->requests_to_note;

    if (owed && mw_config.stacks != MW_STACKS_ALL)
        atomic_compare_exchange_strong(&context->requests_to_note, &owed, owed - 1);
    return owed;
}

/* Passes `status` on. */
static CUresult note_outcome(struct mw_context *context, CUresult status, const CUdeviceptr *out,
                             size_t size, bool from_driver)
{
    struct mw_account *account = context ? context->account : NULL;

    if (from_driver)
        mw_end_allocation(account);
    mw_thread_was_refused &= status != CUDA_SUCCESS;
    if (account && status == CUDA_ERROR_OUT_OF_MEMORY) {
        mw_failure_note(context->device, size, "cuMemAlloc");
    } else if (account && status == CUDA_SUCCESS && (from_driver || is_to_be_noted(context))) {
        uint32_t site = mw_account_note_allocation(account, size, from_driver);
        mw_arena_label(mw_device_arena(context), *out, (uint16_t)site);
    }
    return status;
}

static CUresult alloc_on_the_card(struct mw_context *context, CUdeviceptr *out, size_t size)
{
    struct mw_retry retry = mw_retry_on(MW_CURRENT_DEVICE, size);
    bool plain = context && out && size - 1 < MW_LARGEST_BLOCK;
    CUresult status;

    do {
        if (MW_LIKELY(plain && mw_context_may_serve(context)))
            status = mw_arena_alloc(mw_device_arena(context), size, out);
        else
            status = alloc_directly(context, out, size);
    } while (mw_should_retry(&retry, status));

    /* A driver that rounds less than we do may still have room for the exact size. */
    if (MW_UNLIKELY(status == CUDA_ERROR_OUT_OF_MEMORY) && plain && size > MW_SMALL_LIMIT &&
        size != mw_rounded_size(size))
        status = alloc_directly(context, out, size);
    return status;
}

static MW_COLD CUresult alloc_in(struct mw_context *context, CUdeviceptr *out, size_t size)
{
    struct mw_rescue rescue = mw_rescue_on(MW_CURRENT_DEVICE, size);
    unsigned misses = mw_thread_misses;
    CUresult status;

    do
        status = alloc_on_the_card(context, out, size);
    while (mw_should_wait(&rescue, status));
    if (status == CUDA_ERROR_OUT_OF_MEMORY && rescue.is_helped && context && out &&
        mw_spill_alloc(context, out, size))
        status = CUDA_SUCCESS;
    return note_outcome(context, status, out, size, misses != mw_thread_misses);
}

CUresult mw_device_alloc(CUdeviceptr *out, size_t size)
{
    MW_KEEP_ERRNO;

    mw_thread_requests++;
    struct mw_context *context = mw_current_context();
    if (MW_LIKELY(context) && MW_LIKELY(out) && MW_LIKELY(size - 1 < MW_LARGEST_BLOCK) &&
        mw_context_may_serve(context) && MW_LIKELY(!context->requests_to_note) &&
        mw_arena_hit(mw_device_arena(context), size, out))
        return CUDA_SUCCESS;
    return alloc_in(context, out, size);
}

/* Looks the pitch up, or with `learned` not 0 remembers it. Returns 0 if it is not known. */
static size_t pitch_for(struct mw_context *context, size_t width, unsigned element_size,
                        size_t learned)
{
    if (width > MW_LARGEST_BLOCK || element_size > LARGEST_ELEMENT)
        return 0;
    uint64_t key = width * (LARGEST_ELEMENT + 1) + element_size;

    mw_lock(&context->pitch_lock);
    context->pitches.record_size = sizeof(struct known_pitch);
    struct known_pitch *known = mw_table_find(&context->pitches, key);
    if (!known && learned && context->pitches.count < MOST_KNOWN_PITCHES &&
        (known = mw_table_add(&context->pitches, key)))
        known->pitch = learned;
    size_t pitch = known ? known->pitch : 0;
    mw_unlock(&context->pitch_lock);
    return pitch;
}

/* With the pitch that drivers are seen to give. */
static size_t padded_size(size_t width, size_t height)
{
    size_t size;

    return width > MW_LARGEST_BLOCK ||
                   __builtin_mul_overflow(mw_round_up(width, MW_SMALL_GRAIN), height, &size)
               ? SIZE_MAX
               : size;
}

/* Only the driver knows its pitch, so the first request for each width goes to it. */
static CUresult alloc_pitch_directly(struct mw_context *context, CUdeviceptr *out, size_t *pitch,
                                     size_t width, size_t height, unsigned element_size)
{
    uint64_t size = padded_size(width, height);
    struct mw_retry retry = mw_retry_on(MW_CURRENT_DEVICE, size);
    uint64_t epoch = context ? mw_arena_epoch(mw_device_arena(context)) : 0;
    CUresult status;

    do
        status = mw_begin_allocation(context ? context->account : NULL, size)
                     ? MW_REAL(cuMemAllocPitch_v2)(out, pitch, width, height, element_size)
                     : CUDA_ERROR_OUT_OF_MEMORY;
    while (mw_should_retry(&retry, status));
    if (status == CUDA_SUCCESS && context && *pitch * height - 1 < MW_LARGEST_BLOCK) {
        pitch_for(context, width, element_size, *pitch);
        mw_arena_adopt(mw_device_arena(context), *out, *pitch * height, epoch);
    }
    return status;
}

CUresult mw_device_alloc_pitch(CUdeviceptr *out, size_t *pitch, size_t width, size_t height,
                               unsigned element_size)
{
    MW_KEEP_ERRNO;
    struct mw_context *context = out && pitch && height ? mw_current_context() : NULL;
    size_t known = context ? pitch_for(context, width, element_size, 0) : 0;
    CUresult status;

    if (known && height <= MW_LARGEST_BLOCK / known) {
        status = alloc_in(context, out, known * height);
        if (status == CUDA_SUCCESS)
            *pitch = known;
        return status;
    }

    size_t size = padded_size(width, height);
    struct mw_rescue rescue = mw_rescue_on(MW_CURRENT_DEVICE, size);
    do
        status = alloc_pitch_directly(context, out, pitch, width, height, element_size);
    while (mw_should_wait(&rescue, status));
    if (status == CUDA_SUCCESS && context) {
        size = *pitch * height;
    } else if (status == CUDA_ERROR_OUT_OF_MEMORY && rescue.is_helped && context &&
               mw_spill_alloc(context, out, size)) {
        *pitch = size / height;
        status = CUDA_SUCCESS;
    }
    return note_outcome(context, status, out, size, true);
}

/* The current context is only the likeliest owner: a free may come from any thread. */
static MW_COLD CUresult free_elsewhere(struct mw_context *current, CUdeviceptr pointer,
                                       enum mw_ownership ownership)
{
    CUresult status = CUDA_SUCCESS;

    MW_EACH_CONTEXT (context) {
        if (ownership != MW_NOT_OURS || !pointer)
            break;
        if (context != current)
            ownership = mw_arena_free(mw_device_arena(context), pointer, &status);
    }
    if (ownership == MW_IN_USE)
        return status;
    if (ownership == MW_ALREADY_FREE)
        pointer = MW_UNALLOCATED;
    if (mw_spill_free(pointer, &status))
        return status;
    return mw_note_status(mw_outside_free(&(struct mw_call){MW_ID_cuMemFree_v2, {pointer}}));
}

CUresult mw_device_free(CUdeviceptr pointer)
{
    MW_KEEP_ERRNO;
    struct mw_context *current = MW_LIKELY(pointer) ? mw_current_context() : NULL;
    enum mw_ownership ownership = MW_NOT_OURS;
    CUresult status = CUDA_SUCCESS;

    if (MW_LIKELY(current))
        ownership = mw_arena_free_with(mw_device_arena(current), pointer, &status,
                                       mw_settle_current, current);
    return MW_LIKELY(ownership == MW_IN_USE) ? status : free_elsewhere(current, pointer, ownership);
}

/* The driver frees the block when the stream gets there, so it just stops being ours. */
CUresult mw_on_free_async(struct mw_call *call)
{
    CUdeviceptr pointer = call->arguments[0];

    MW_EACH_CONTEXT (context) {
        struct mw_arena *arena = mw_device_arena(context);
        uint64_t requested, epoch = mw_arena_epoch(arena);
        enum mw_ownership ownership = mw_arena_disown(arena, pointer, &requested);
        if (ownership == MW_NOT_OURS)
            continue;
        if (ownership == MW_ALREADY_FREE) {
            call->arguments[0] = MW_UNALLOCATED;
            break;
        }
        CUresult status = mw_driver_call(call);
        if (status != CUDA_SUCCESS)
            mw_arena_adopt(arena, pointer, requested, epoch);
        return mw_note_status(status);
    }
    CUresult status;
    return mw_spill_free(pointer, &status) ? status : mw_note_status(mw_outside_free(call));
}
