#include "gpu/hooks/pointers.h"

#include "gpu/context/arenas.h"
#include "gpu/context/order.h"

struct located {
    CUdeviceptr pointer;      /* MW_UNALLOCATED if the program has no memory there */
    struct mw_context *owner; /* NULL unless it is in a live block of ours */
    struct mw_arena *arena;   /* NULL too if that block is packed */
    CUdeviceptr base;
    uint64_t requested, serial;
};

static bool locate_from(CUdeviceptr base, struct located *found)
{
    MW_EACH_CONTEXT (context) {
        for (int slot = 0; slot < MW_ARENA_SLOTS; slot++) {
            struct mw_arena *arena = context->arenas.slots[slot].arena;
            enum mw_ownership ownership =
                arena ? mw_arena_find(arena, base, &found->requested) : MW_NOT_OURS;
            if (ownership == MW_NOT_OURS)
                continue;
            if (ownership == MW_IN_USE && found->pointer - base < found->requested) {
                found->owner = context;
                found->arena = arena;
                found->base = base;
            } else {
                found->pointer = MW_UNALLOCATED;
            }
            return true;
        }
    }
    return false;
}

static struct located locate(CUdeviceptr pointer)
{
    struct located found = {.pointer = pointer};
    struct mw_context *owner = mw_packed_owner(pointer);
    struct mw_placement block;
    CUdeviceptr base = 0;

    if (owner && mw_packed_find(owner->arenas.packed, pointer, &block))
        return (struct located){pointer, owner, NULL, block.start, block.requested, block.serial};
    if (owner)
        return (struct located){.pointer = MW_UNALLOCATED};
    /* Every block is a whole allocation, so the driver can name the start of an interior one. */
    if (mw_first_context() && !locate_from(pointer, &found) &&
        mw_rely_on(MW_REAL(cuPointerGetAttribute)(&base, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                                                  pointer)) == CUDA_SUCCESS &&
        base != pointer)
        locate_from(base, &found);
    return found;
}

CUdeviceptr mw_pointer_expose(CUdeviceptr pointer)
{
    struct located found = locate(pointer);

    if (found.arena)
        mw_arena_forbid_reuse(found.arena, found.base);
    if (found.owner)
        mw_order_finish(found.owner);
    return found.pointer;
}

CUresult mw_pointer_range(CUdeviceptr *base, size_t *size, CUdeviceptr pointer)
{
    struct located found = locate(pointer);
    CUresult status = MW_REAL(cuMemGetAddressRange_v2)(base, size, found.pointer);

    if (status == CUDA_SUCCESS && found.owner && size)
        *size = found.requested;
    if (status == CUDA_SUCCESS && found.owner && base)
        *base = found.base;
    return mw_note_status(status);
}

/* The driver counts its own ids up from 1. No two packed blocks with one serial share a context. */
static uint64_t buffer_id_of(const struct located *found)
{
    uint64_t older_contexts = 0;

    for (const struct mw_context *other = found->owner->next; other; other = other->next)
        older_contexts++;
    return UINT64_C(1) << 62 | older_contexts << 50 | found->serial;
}

static void correct_packed(const struct located *found, int attribute, void *value)
{
    if (attribute == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR)
        *(CUdeviceptr *)value = found->base;
    else if (attribute == CU_POINTER_ATTRIBUTE_CONTEXT)
        *(CUcontext *)value = found->owner->handle;
    else if (attribute == CU_POINTER_ATTRIBUTE_BUFFER_ID)
        *(uint64_t *)value = buffer_id_of(found);
}

static void correct(const struct located *found, int attribute, void *value)
{
    if (attribute == CU_POINTER_ATTRIBUTE_RANGE_SIZE && value)
        *(size_t *)value = found->requested;
    if (!found->arena) {
        if (value)
            correct_packed(found, attribute, value);
        return;
    }
    /* MPI and RDMA libraries tell one allocation from the next at the same address by these. */
    if (attribute == CU_POINTER_ATTRIBUTE_BUFFER_ID || attribute == CU_POINTER_ATTRIBUTE_P2P_TOKENS)
        mw_arena_forbid_reuse(found->arena, found->base);
}

CUresult mw_pointer_attribute(void *value, int attribute, CUdeviceptr pointer)
{
    struct located found = locate(pointer);
    CUresult status = MW_REAL(cuPointerGetAttribute)(value, attribute, found.pointer);

    if (status == CUDA_SUCCESS && found.owner)
        correct(&found, attribute, value);
    return mw_note_status(status);
}

CUresult mw_pointer_attributes(unsigned count, int *attributes, void **values, CUdeviceptr pointer)
{
    struct located found = locate(pointer);
    CUresult status = MW_REAL(cuPointerGetAttributes)(count, attributes, values, found.pointer);

    for (unsigned i = 0; status == CUDA_SUCCESS && found.owner && i < count; i++)
        correct(&found, attributes[i], values[i]);
    return mw_note_status(status);
}
