/* The two functions by which libc10_cuda reports to the profiler in libc10, as releases of PyTorch
 * have spelt them. Each call goes on to the real one, or torch.profiler would lose it. */
#include "gpu/hooks/torch.h"

#include "base/compiler.h"

#define USAGE "_ZN3c1027reportMemoryUsageToProfilerEPvl"
#define REFUSAL "_ZN3c1027reportOutOfMemoryToProfilerEl"
#define DEVICE "NS_6DeviceE"

#define FORWARD(self, name, ...)                                                        \
    do {                                                                                \
        static struct mw_torch_slot slot;                                               \
        __typeof__(&(self)) next = (__typeof__(&(self)))mw_torch_function(&slot, name); \
        if (next)                                                                       \
            next(__VA_ARGS__);                                                          \
    } while (0)

void mw_usage_without_totals(void *address, int64_t size,
                             struct mw_torch_device device) __asm__(USAGE DEVICE);

MW_EXPORT void mw_usage_without_totals(void *address, int64_t size, struct mw_torch_device device)
{
    mw_on_tensor(address, size, 0, 0, device);
    FORWARD(mw_usage_without_totals, USAGE DEVICE, address, size, device);
}

/* The totals were signed at first. */
#define DEFINE_WITH_TOTALS(usage, refusal, totals)                                           \
    void usage(void *address, int64_t size, uint64_t allocated, uint64_t reserved,           \
               struct mw_torch_device device) __asm__(USAGE totals DEVICE);                  \
    MW_EXPORT void usage(void *address, int64_t size, uint64_t allocated, uint64_t reserved, \
                         struct mw_torch_device device)                                      \
    {                                                                                        \
        mw_on_tensor(address, size, allocated, reserved, device);                            \
        FORWARD(usage, USAGE totals DEVICE, address, size, allocated, reserved, device);     \
    }                                                                                        \
    void refusal(int64_t size, uint64_t allocated, uint64_t reserved,                        \
                 struct mw_torch_device device) __asm__(REFUSAL totals DEVICE);              \
    MW_EXPORT void refusal(int64_t size, uint64_t allocated, uint64_t reserved,              \
                           struct mw_torch_device device)                                    \
    {                                                                                        \
        mw_on_tensor_refused(size, allocated, reserved, device);                             \
        FORWARD(refusal, REFUSAL totals DEVICE, size, allocated, reserved, device);          \
    }

DEFINE_WITH_TOTALS(mw_signed_usage, mw_signed_refusal, "ll")
DEFINE_WITH_TOTALS(mw_usage, mw_refusal_of_tensor, "mm")
