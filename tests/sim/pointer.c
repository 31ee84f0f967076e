/* Questions about a pointer. */
#include "driver.h"

#define STORE(type, value) (*(type *)out = (type)(value), CUDA_SUCCESS)

static bool is_on_host(const struct block *block)
{
    return block->kind == BLOCK_PINNED || block->kind == BLOCK_REGISTERED || block->device == HOST;
}

/* With no block, each attribute reads as cuPointerGetAttributes gives it for a foreign pointer. */
static CUresult attribute_of(void *out, CUpointer_attribute attribute, const struct block *block,
                             CUdeviceptr address)
{
    static const struct block none = {.kind = BLOCK_REGISTERED, .device = CU_DEVICE_INVALID};
    REQUIRE(out);
    bool known = block != NULL;
    block = known ? block : &none;
    bool mapped = block->kind == BLOCK_MAPPED;
    uint64_t base = block->node.key;
    uint64_t size = block->size;
    if (mapped)
        vmm_reservation_of(address, &base, &size);

    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        return STORE(CUcontext, block->context);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        return STORE(unsigned,
                     known *(is_on_host(block) ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE));
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        return STORE(CUdeviceptr, known ? address : 0);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        return STORE(uintptr_t, is_on_host(block) || block->kind == BLOCK_MANAGED ? address : 0);
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
        return STORE(unsigned, block->sync_memops);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
    case CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID:
        return STORE(uint64_t, block->id);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        return STORE(unsigned, block->kind == BLOCK_MANAGED);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        return STORE(int, block->device);
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
        return STORE(unsigned, block->kind == BLOCK_DEVICE);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        return STORE(CUdeviceptr, base);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        return STORE(size_t, size);
    case CU_POINTER_ATTRIBUTE_MAPPED:
        return STORE(unsigned, known);
    case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES:
        return STORE(unsigned, mapped ? vmm_properties(block)->requestedHandleTypes : 0);
    case CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE:
        return STORE(unsigned, mapped ? vmm_properties(block)->allocFlags.gpuDirectRDMACapable
                                      : block->kind == BLOCK_DEVICE);
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS:
        if (mapped && context_top())
            return STORE(unsigned, block->access[context_top()->device]);
        return STORE(unsigned, known ? CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE : 0);
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        return STORE(CUmemoryPool, block->pool);
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR:
        return STORE(CUdeviceptr, block->node.key / PAGE * PAGE);
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE:
        return STORE(size_t, round_up(block->span, PAGE));
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult cuPointerGetAttribute(void *out, CUpointer_attribute attribute, CUdeviceptr address)
{
    ENTER(NEEDS_INIT);
    const struct block *block = block_find(address);
    REQUIRE(block);
    REQUIRE(attribute != CU_POINTER_ATTRIBUTE_HOST_POINTER || is_on_host(block) ||
            block->kind == BLOCK_MANAGED);
    return attribute_of(out, attribute, block, address);
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **out,
                                CUdeviceptr address)
{
    ENTER(NEEDS_INIT);
    REQUIRE(count && attributes && out);
    const struct block *block = block_find(address);
    for (unsigned i = 0; i < count; i++)
        TRY(attribute_of(out[i], attributes[i], block, address));
    return CUDA_SUCCESS;
}

CUresult cuPointerSetAttribute(const void *value, CUpointer_attribute attribute,
                               CUdeviceptr address)
{
    ENTER(NEEDS_INIT);
    struct block *block = block_find(address);
    REQUIRE(value && block && attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS);
    if (block->kind == BLOCK_MAPPED)
        return CUDA_ERROR_NOT_SUPPORTED;
    block->sync_memops = *(const unsigned *)value;
    return CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr *base, size_t *size, CUdeviceptr address)
{
    ENTER(NEEDS_CONTEXT);
    const struct block *block = block_find(address);
    if (!block)
        return CUDA_ERROR_NOT_FOUND;
    if (base)
        *base = block->node.key;
    if (size)
        *size = block->size;
    return CUDA_SUCCESS;
}
