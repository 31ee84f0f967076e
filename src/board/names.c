#include "board/names.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/elf_file.h"
#include "base/process.h"
#include "base/text.h"
#include "stack/demangle.h"

static struct name {
    uint64_t pid, address;
    struct mw_native_name native;
} names[128];

/* The address that the file's symbols give to that offset in it. */
static uint64_t linked_address(const struct mw_elf_file *file, uint64_t offset)
{
    for (const ElfW(Phdr) *at = file->segments; at < file->segments + file->segment_count; at++)
        if (at->p_type == PT_LOAD && offset - at->p_offset < at->p_filesz)
            return offset - at->p_offset + at->p_vaddr;
    return offset;
}

static uint32_t symbol_at(const struct mw_elf_file *file, const struct mw_elf_symbols *table,
                          uint64_t address)
{
    static ElfW(Sym) symbols[1024];

    for (size_t first = 0, count = 1; count; first += count) {
        count = mw_elf_read_symbols(file, table, first, symbols, MW_COUNT(symbols));
        for (const ElfW(Sym) *at = symbols; at < symbols + count; at++)
            if (ELF64_ST_TYPE(at->st_info) == STT_FUNC && at->st_shndx != SHN_UNDEF &&
                address - at->st_value < at->st_size)
                return at->st_name;
    }
    return 0;
}

static void look_up(uint64_t pid, uint64_t address, struct mw_native_name *native)
{
    static struct mw_mapping mapping;
    static struct mw_elf_file file;
    static char symbol[1024];
    struct mw_elf_symbols table;

    if (!mw_find_mapping(pid, address, &mapping) || *mapping.path != '/')
        return;
    mw_copy_text(native->object, sizeof native->object, strrchr(mapping.path, '/') + 1);
    native->offset = address - mapping.start + mapping.offset;
    if (mw_elf_open(&file, mapping.path) != MW_ELF_OPEN)
        return;
    native->offset = linked_address(&file, native->offset);
    if (mw_elf_symbol_table(&file, &table) &&
        mw_elf_symbol_name(&file, &table, symbol_at(&file, &table, native->offset), symbol,
                           sizeof symbol) &&
        !mw_demangle(symbol, native->function, sizeof native->function))
        mw_copy_text(native->function, sizeof native->function, symbol);
    mw_elf_close(&file);
}

void mw_name_place(uint64_t pid, const struct mw_place *place, struct mw_named_place *named)
{
    MW_KEEP_ERRNO;
    static unsigned turn;
    struct name *name = names;

    *named = (struct mw_named_place){.line = place->line};
    memcpy(named->file, place->file, sizeof named->file - 1);
    memcpy(named->function, place->function, sizeof named->function - 1);
    if (!place->address)
        return;
    while (name < names + MW_COUNT(names) && (name->pid != pid || name->address != place->address))
        name++;
    if (name == names + MW_COUNT(names)) {
        name = &names[turn++ % MW_COUNT(names)];
        *name = (struct name){.pid = pid, .address = place->address};
        look_up(pid, place->address, &name->native);
    }
    named->native = name->native;
}

struct mw_lock mw_names_lock = {.rank = MW_RANK_ONLY_TRIED};

void mw_names_after_fork(void)
{
    mw_unlock(&mw_names_lock);
}

void mw_name_own_place(const struct mw_place *place, struct mw_named_place *named)
{
    *named = (struct mw_named_place){0};
    if (!mw_lock_unless_stuck(&mw_names_lock))
        return;
    mw_name_place(0, place, named);
    mw_unlock(&mw_names_lock);
}
