/* Legacy IPC and dma-buf handles. The first export moves a block's pages into a memory file, at
 * the same address. An importer opens that file through /proc. */
#include "driver.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HANDLE_MAGIC = 0x53494d47 };

struct share {
    struct node node; /* key: address of the first page */
    int file;
};

struct handle {
    uint32_t magic;
    int32_t pid, file, card;
    uint64_t inode, block_id, offset, size, span;
};
_Static_assert(sizeof(struct handle) <= CU_IPC_HANDLE_SIZE, "the handle must fit");

struct import {
    struct node node; /* key: exporter's pid and our device, tie: exporter's block id */
    struct block *block;
    uint64_t span, opens;
};

static struct node *shares, *imports;

static bool save_pages(int file, uint64_t address, uint64_t size)
{
    static const char zeros[HOST_PAGE];
    if (ftruncate(file, (off_t)size) != 0)
        return false;
#ifdef MADV_POPULATE_READ
    madvise(bytes_at(address), size, MADV_POPULATE_READ); /* one call, not a fault for each page */
#endif
    for (uint64_t at = 0; at < size; at += HOST_PAGE) {
        const void *page = bytes_at(address + at);
        if (memcmp(page, zeros, HOST_PAGE) != 0 &&
            pwrite(file, page, HOST_PAGE, (off_t)at) != HOST_PAGE)
            return false;
    }
    return true;
}

/* A small block shares its whole page, as with the real driver. */
static CUresult share_block(struct block *block, int *out)
{
    uint64_t address = block->node.key / PAGE * PAGE;
    uint64_t size = round_up(block->span, PAGE);
    struct share *share = (struct share *)tree_find(shares, address, 0);
    if (!share) {
        int file = memfd_create("simgpu-ipc", MFD_CLOEXEC);
        if (file < 0)
            return CUDA_ERROR_OUT_OF_MEMORY;
        if (!save_pages(file, address, size) ||
            mmap(bytes_at(address), size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file,
                 0) == MAP_FAILED) {
            close(file);
            return CUDA_ERROR_OUT_OF_MEMORY;
        }
        share = new_object(sizeof *share);
        *share = (struct share){.node.key = address, .file = file};
        tree_insert(&shares, &share->node);
    }
    block->exported = true;
    *out = share->file;
    return CUDA_SUCCESS;
}

void ipc_unshare(uint64_t address, uint64_t size)
{
    struct share *share = (struct share *)tree_find(shares, address, 0);
    if (!share)
        return;
    addresses_reset(address, size, PROT_READ | PROT_WRITE);
    close(share->file);
    tree_remove(&shares, &share->node);
    free(share);
}

/* An interior pointer gives its block's handle, and the offset is lost. */
CUresult cuIpcGetMemHandle(CUipcMemHandle *out, CUdeviceptr address)
{
    ENTER(NEEDS_CONTEXT);
    struct block *block = block_find(address);
    REQUIRE(out && block && block->kind == BLOCK_DEVICE);
    int file;
    struct stat status;
    TRY(share_block(block, &file));
    if (fstat(file, &status) != 0)
        return CUDA_ERROR_OPERATING_SYSTEM;
    struct handle handle = {.magic = HANDLE_MAGIC,
                            .pid = getpid(),
                            .file = file,
                            .card = config.cards[block->device],
                            .inode = status.st_ino,
                            .block_id = block->id,
                            .offset = block->node.key % PAGE,
                            .size = block->size,
                            .span = round_up(block->span, PAGE)};
    memset(out, 0, sizeof *out);
    memcpy(out, &handle, sizeof handle);
    return CUDA_SUCCESS;
}

static CUresult map_export(const struct handle *handle, uint64_t *address)
{
    char path[64];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", handle->pid, handle->file);
    /* After a free, the exporter's descriptor is closed or names something else. */
    if (stat(path, &status) != 0 || status.st_ino != handle->inode)
        return CUDA_ERROR_INVALID_HANDLE;
    int file = open(path, O_RDWR | O_CLOEXEC);
    if (file < 0)
        return CUDA_ERROR_INVALID_HANDLE;
    *address = addresses_map(handle->span, PAGE, PROT_NONE);
    bool mapped = *address && mmap(bytes_at(*address), handle->span, PROT_READ | PROT_WRITE,
                                   MAP_SHARED | MAP_FIXED, file, 0) != MAP_FAILED;
    close(file);
    return mapped ? CUDA_SUCCESS : CUDA_ERROR_MAP_FAILED;
}

static int visible_device(int card)
{
    for (int device = 0; device < config.device_count; device++)
        if (config.cards[device] == card)
            return device;
    return HOST;
}

static CUresult open_handle(CUdeviceptr *out, const CUipcMemHandle *bytes, unsigned flags)
{
    struct handle handle;
    memcpy(&handle, bytes, sizeof handle);
    REQUIRE(out && flags <= CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS && handle.magic == HANDLE_MAGIC);
    if (handle.pid == getpid())
        return CUDA_ERROR_INVALID_CONTEXT;
    CUcontext context = context_top()->owner;
    int home = visible_device(handle.card);
    if (home != context->device && !flags)
        return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;

    uint64_t key = (uint64_t)handle.pid * MAX_DEVICES + context->device;
    struct import *import = (struct import *)tree_find(imports, key, handle.block_id);
    if (import && import->block->context != context)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (!import) {
        uint64_t address;
        TRY(map_export(&handle, &address));
        import = new_object(sizeof *import);
        *import =
            (struct import){.node = {.key = key, .tie = handle.block_id}, .span = handle.span};
        import->block = block_add(BLOCK_IMPORTED, address + handle.offset, handle.size, context);
        import->block->import = import;
        tree_insert(&imports, &import->node);
        if (home != HOST && home != context->device && devices[home].primary)
            peer_link(context, devices[home].primary);
    }
    import->opens++;
    *out = import->block->node.key;
    return CUDA_SUCCESS;
}

void ipc_unmap(struct block *block)
{
    munmap(bytes_at(block->node.key / PAGE * PAGE), block->import->span);
    tree_remove(&imports, &block->import->node);
    free(block->import);
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address)
{
    ENTER(NEEDS_CONTEXT);
    struct block *block = block_find(address);
    REQUIRE(block && block->kind == BLOCK_IMPORTED && block->node.key == address);
    if (--block->import->opens == 0)
        block_release(block);
    return CUDA_SUCCESS;
}

CUresult cuMemGetHandleForAddressRange(void *out, CUdeviceptr address, size_t size,
                                       CUmemRangeHandleType type, unsigned long long flags)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE(out && size && type == CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD && flags <= 1);
    REQUIRE(address % HOST_PAGE == 0 && size % HOST_PAGE == 0);
    struct block *block = block_find(address);
    REQUIRE(block && block_covers(block, address, size));
    REQUIRE(block->kind == BLOCK_DEVICE || block->kind == BLOCK_MAPPED);
    int file;
    if (block->kind == BLOCK_MAPPED)
        file = vmm_file(block);
    else
        TRY(share_block(block, &file));
    *(int *)out = fcntl(file, F_DUPFD_CLOEXEC, 0);
    return *(int *)out < 0 ? CUDA_ERROR_OPERATING_SYSTEM : CUDA_SUCCESS;
}

// clang-format off
CALL(cuIpcOpenMemHandle, NEEDS_CONTEXT, (CUdeviceptr *out, CUipcMemHandle handle, unsigned flags),
     open_handle(out, &handle, flags))
CALL(cuIpcOpenMemHandle_v2, NEEDS_CONTEXT,
     (CUdeviceptr *out, CUipcMemHandle handle, unsigned flags), open_handle(out, &handle, flags))
// clang-format on
