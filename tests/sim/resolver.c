/* cuGetProcAddress, over the table in entry_points.def. */
#include "driver.h"

#if defined(__x86_64__)
#define JUMP "jmp "
#elif defined(__aarch64__)
#define JUMP "b "
#else
#error "the simulator needs this architecture's jump instruction"
#endif

/* Each row declares its symbol with no type, and a jump to it that has an address of its own. */
#define ENTRY(name, version, symbol)                                         \
    extern void export_##symbol(void) __asm__(#symbol);                      \
    extern __attribute__((visibility("hidden"))) void detour_##symbol(void); \
    __asm__(".pushsection .text\n.balign 16\ndetour_" #symbol ": " JUMP #symbol "\n.popsection");
#define PER_THREAD ENTRY
#include "entry_points.def"
#undef ENTRY
#undef PER_THREAD

static const struct entry {
    const char *name;
    int version;
    bool per_thread;
    void (*exported)(void), (*detour)(void);
} entries[] = {
#define ENTRY(name, version, symbol) {#name, version, false, export_##symbol, detour_##symbol},
#define PER_THREAD(name, version, symbol) {#name, version, true, export_##symbol, detour_##symbol},
#include "entry_points.def"
};

static bool is_better(const struct entry *entry, const struct entry *best)
{
    if (!best)
        return true;
    return entry->per_thread != best->per_thread ? entry->per_thread
                                                 : entry->version > best->version;
}

static CUresult resolve(const char *name, void **out, int version, cuuint64_t flags,
                        CUdriverProcAddressQueryResult *status)
{
    REQUIRE(name && out && flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    REQUIRE(version <= config.version);
    bool per_thread = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    CUdriverProcAddressQueryResult miss = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    const struct entry *best = NULL;
    for (const struct entry *entry = entries; entry < entries + COUNT_OF(entries); entry++) {
        if (entry->version > config.version || (entry->per_thread && !per_thread) ||
            strcmp(entry->name, name) != 0)
            continue;
        miss = CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
        if (entry->version <= version && is_better(entry, best))
            best = entry;
    }
    *out = NULL;
    if (best)
        *out = (void *)(config.resolver_exports ? best->exported : best->detour);
    if (status)
        *status = best ? CU_GET_PROC_ADDRESS_SUCCESS : miss;
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *name, void **out, int version, cuuint64_t flags)
{
    ENTER(NEEDS_NOTHING);
    return resolve(name, out, version, flags, NULL);
}

CUresult cuGetProcAddress_v2(const char *name, void **out, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *status)
{
    ENTER(NEEDS_NOTHING);
    return resolve(name, out, version, flags, status);
}
