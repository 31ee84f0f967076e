/* cuMemAllocPitch. */
#include "gpu/cache/pressure.h"
#include "gpu/card/room.h"
#include "gpu/context/context.h"
#include "gpu/request/device.h"
#include "gpu/request/rescue.h"
#include "gpu/request/spill.h"

/* The pitch that the driver gave for one width and element size. */
struct known_pitch {
    struct mw_table_node node;
    size_t pitch;
};

enum { MOST_KNOWN_PITCHES = 1 << 16, LARGEST_ELEMENT = 16 };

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
    bool is_valid = context && (element_size == 4 || element_size == 8 || element_size == 16);
    CUresult status;

    do
        status = mw_begin_allocation(is_valid ? context->card : NULL, size)
                     ? MW_REAL(cuMemAllocPitch_v2)(out, pitch, width, height, element_size)
                     : mw_refusal();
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
        status = mw_device_alloc_in(context, out, known * height);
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
    return mw_device_note_outcome(context, status, out, size, true);
}
