#include "journal/symbols.h"

#include <string.h>

#include "base/elf_file.h"
#include "base/system.h"
#include "journal/own.h"
#include "journal/site_table.h"
#include "stack/demangle.h"

enum { MOST_WANTED = 512, PATIENCE_MS = 400 };

/* Guards all below, which is static because the caller's stack may be small. It comes before the
 * table's lock and the record's. */
static struct mw_lock lock = {.rank = MW_RANK_JOURNAL};

/* A bit for each frame whose symbol has been looked for. */
static uint32_t looked_up[MW_MOST_SITES];
/* A bit for each frame that only passes the call on, and for each that is a runtime's entry. */
static uint32_t wrappers[MW_MOST_SITES], entries[MW_MOST_SITES];
_Static_assert(MW_MOST_FRAMES <= 32, "a bit for each frame");

/* The addresses that one pass over a file's symbols looks for, in rising order. */
static struct wanted {
    uint64_t offset;
    uint32_t symbol;   /* in the file's strings */
    uint32_t function; /* in the record's */
    bool is_wrapper, is_entry;
} wanted[MOST_WANTED];
static unsigned wanted_count;

static bool starts_with_any(const char *text, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (strncmp(text, *prefixes, strlen(*prefixes)) == 0)
            return true;
    return false;
}

static bool is_runtime_entry(const char *name)
{
    static const char *const prefixes[] = {"cudaMalloc",    "cudaLaunch",       "cudaFree",
                                           "cudaSetDevice", "cudaStreamCreate", "cudaGraph",
                                           "cudaMemcpy",    "cudaMemGetInfo",   NULL};

    return starts_with_any(name, prefixes);
}

static bool is_wrapper(const char *symbol)
{
    static const char *const plain[] = {"__cudart", "libcudart_static_", "__device_stub_", NULL};
    static const char *const scopes[] = {"6cudart", "6thrust",    "3cub", "4cuda", "3rmm",
                                         "St",      "9__gnu_cxx", "Sa",   NULL};

    if (strncmp(symbol, "_Z", 2) != 0)
        return starts_with_any(symbol, plain);
    return starts_with_any(symbol + 2 + strspn(symbol + 2, "ZNK"), scopes);
}

/* The first at or above the offset. */
static unsigned position_of(uint64_t offset)
{
    unsigned low = 0, high = wanted_count;

    while (low < high) {
        unsigned middle = (low + high) / 2;
        if (wanted[middle].offset < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct wanted *wanted_at(uint64_t offset)
{
    unsigned at = position_of(offset);

    return at < wanted_count && wanted[at].offset == offset ? &wanted[at] : NULL;
}

static void want(uint64_t offset)
{
    unsigned at = position_of(offset);

    if (wanted_count == MOST_WANTED || wanted_at(offset))
        return;
    memmove(&wanted[at + 1], &wanted[at], (wanted_count++ - at) * sizeof *wanted);
    wanted[at] = (struct wanted){.offset = offset};
}

static void match(const ElfW(Sym) * symbol)
{
    if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_shndx == SHN_UNDEF)
        return;
    for (unsigned at = position_of(symbol->st_value);
         at < wanted_count && wanted[at].offset - symbol->st_value < symbol->st_size; at++)
        wanted[at].symbol = symbol->st_name;
}

static void name(struct mw_record *record, struct wanted *entry, char *symbol, bool vital)
{
    char demangled[MW_FUNCTION_BYTES];
    size_t end = MW_FUNCTION_BYTES - 1;
    const char *text = mw_demangle(symbol, demangled, sizeof demangled) ? demangled : symbol;

    entry->is_wrapper = is_wrapper(symbol);
    entry->is_entry = is_runtime_entry(text);
    if (strlen(symbol) > end) {
        while (end && (symbol[end] & 0xc0) == 0x80)
            end--;
        symbol[end] = '\0';
    }
    if (mw_lock_unless_stuck(&mw_site_table_lock)) {
        entry->function = mw_site_string(record, text, vital);
        mw_unlock(&mw_site_table_lock);
    }
}

static void read_symbols(struct mw_record *record, const char *path, bool vital, uint64_t deadline)
{
    static struct mw_elf_file file;
    static ElfW(Sym) symbols[2048];
    static char symbol[1024];
    struct mw_elf_symbols table;

    if (mw_elf_open(&file, path) != MW_ELF_OPEN)
        return;
    if (mw_elf_symbol_table(&file, &table)) {
        for (size_t first = 0, count = 1; count && mw_milliseconds() < deadline; first += count) {
            count = mw_elf_read_symbols(&file, &table, first, symbols, MW_COUNT(symbols));
            for (size_t i = 0; i < count; i++)
                match(&symbols[i]);
        }
        for (unsigned i = 0; i < wanted_count; i++)
            if (mw_elf_symbol_name(&file, &table, wanted[i].symbol, symbol, sizeof symbol))
                name(record, &wanted[i], symbol, vital);
    }
    mw_elf_close(&file);
}

static bool is_native(const struct mw_site *site)
{
    return site->frames[site->frame_count - 1].kind == MW_NATIVE_FRAME;
}

/* The file of a frame that has yet to be looked up, or else 0. */
static uint32_t pending_file(const struct mw_record *record, uint32_t site, unsigned index)
{
    const struct mw_frame *frame = &record->sites[site].frames[index];

    return frame->kind == MW_NATIVE_FRAME && !(looked_up[site] >> index & 1) ? frame->file : 0;
}

/* A static libcudart's inner functions may have no symbols, so its entry is what marks its end. */
static void settle(struct mw_site *site, uint32_t number)
{
    for (uint32_t i = site->own_frame; i + 1 < site->frame_count; i++) {
        if (entries[number] >> i & 1 || (wrappers[number] >> i & 1 && i == site->own_frame))
            site->own_frame = i + 1;
        else if (site->frames[i].function && !(wrappers[number] >> i & 1))
            break;
    }
}

static void apply(struct mw_record *record, uint32_t site, uint32_t file)
{
    for (unsigned i = 0; i < record->sites[site].frame_count; i++) {
        struct mw_frame *frame = &record->sites[site].frames[i];
        const struct wanted *entry =
            pending_file(record, site, i) == file ? wanted_at(frame->offset) : NULL;
        if (!entry)
            continue;
        frame->function = entry->function;
        looked_up[site] |= 1U << i;
        wrappers[site] |= (uint32_t)entry->is_wrapper << i;
        entries[site] |= (uint32_t)entry->is_entry << i;
    }
    if (is_native(&record->sites[site]))
        settle(&record->sites[site], site);
}

/* Names some frames of one file, in the sites that are native or in the others. False once there
 * is no more to do. */
static bool resolve_some(struct mw_record *record, bool native, uint64_t deadline)
{
    uint32_t count = mw_site_count(record), file = 0;

    wanted_count = 0;
    for (uint32_t site = 1; site < count; site++) {
        if (is_native(&record->sites[site]) != native)
            continue;
        for (unsigned i = 0; i < record->sites[site].frame_count; i++) {
            uint32_t pending = pending_file(record, site, i);
            file = file ? file : pending;
            if (pending && pending == file)
                want(record->sites[site].frames[i].offset);
        }
    }
    if (!file)
        return false;
    read_symbols(record, mw_site_whole_path(record, file), native, deadline);

    /* Whoever is writing the record out must not meet a string newer than its count. */
    if (!mw_lock_unless_stuck(&mw_record_lock))
        return false;
    for (uint32_t site = 1; site < count; site++)
        apply(record, site, file);
    mw_unlock(&mw_record_lock);
    return true;
}

void mw_sites_resolve(void)
{
    MW_KEEP_ERRNO;
    struct mw_record *record = mw_own_record();
    uint64_t deadline = mw_milliseconds() + PATIENCE_MS;

    if (!record || !mw_lock_unless_stuck(&lock))
        return;
    /* Native sites come first, since theirs are the names that a verdict shows. */
    for (int native = 1; native >= 0; native--)
        while (mw_milliseconds() < deadline && resolve_some(record, native, deadline))
            continue;
    mw_unlock(&lock);
}

void mw_symbols_after_fork(void)
{
    mw_unlock(&lock);
}
