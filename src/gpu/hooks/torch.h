/* What PyTorch's allocator tells its profiler. It holds its lock meanwhile. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* c10::Device, which comes by value. */
struct mw_torch_device {
    int8_t type, index;
};

/* `size` is negative for a free. `allocated` and `reserved` are 0 in releases that lack them. */
void mw_on_tensor(void *address, int64_t size, uint64_t allocated, uint64_t reserved,
                  struct mw_torch_device device);
void mw_on_tensor_refused(int64_t size, uint64_t allocated, uint64_t reserved,
                          struct mw_torch_device device);

/* PyTorch's own function of that name, which `*slot` remembers. NULL if there is none. */
struct mw_torch_slot {
    _Atomic(void *) function;
    atomic_uint generation;
};
void *mw_torch_function(struct mw_torch_slot *slot, const char *name);

void mw_torch_after_dlclose(void);
