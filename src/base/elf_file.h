/* An ELF file on disk, as the loader would see it. Everything is read with pread and nothing is
 * mapped, so a truncated or hostile file gives a wrong answer at worst, never a fault.
 * These functions do not allocate. They may change errno. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>

enum mw_elf_status {
    MW_ELF_OPEN, /* the only status that needs mw_elf_close() */
    MW_ELF_UNREADABLE,
    MW_ELF_INVALID,
    MW_ELF_FOREIGN, /* for another word size or processor */
};

struct mw_elf_file {
    int descriptor;
    unsigned segment_count, dynamic_count;
    ElfW(Phdr) segments[32];
    ElfW(Dyn) dynamic[256];
};

enum mw_elf_status mw_elf_open(struct mw_elf_file *file, const char *path);
void mw_elf_close(struct mw_elf_file *file);

/* The first segment or dynamic entry of a kind, or NULL. */
const ElfW(Phdr) * mw_elf_segment(const struct mw_elf_file *file, ElfW(Word) type);
const ElfW(Dyn) * mw_elf_entry(const struct mw_elf_file *file, ElfW(Sxword) tag);

/* These give false and an empty text if there is no such string, or if it does not fit.
 * `entry` is one such as DT_NEEDED, or NULL. */
bool mw_elf_string(const struct mw_elf_file *file, const ElfW(Dyn) * entry, char *text,
                   size_t capacity);
bool mw_elf_interpreter(const struct mw_elf_file *file, char *text, size_t capacity);

/* Whether the file exports `name`. `found` may be NULL. */
bool mw_elf_defines(const struct mw_elf_file *file, const char *name, ElfW(Sym) * found);

/* The highest of the symbol versions that the file defines and that start with `prefix`, or "". */
struct mw_elf_version {
    char name[32];
};
struct mw_elf_version mw_elf_newest_version(const struct mw_elf_file *file, const char *prefix);

/* Where a symbol table and its strings lie in the file. */
struct mw_elf_symbols {
    uint64_t offset, count, strings;
};

/* The full table, or in a stripped file the dynamic one. */
bool mw_elf_symbol_table(const struct mw_elf_file *file, struct mw_elf_symbols *table);

/* Gives how many it read: 0 at the end. */
size_t mw_elf_read_symbols(const struct mw_elf_file *file, const struct mw_elf_symbols *table,
                           size_t first, ElfW(Sym) * symbols, size_t capacity);

/* `name` is an st_name. A long one is cut short. False if it is empty. */
bool mw_elf_symbol_name(const struct mw_elf_file *file, const struct mw_elf_symbols *table,
                        uint32_t name, char *text, size_t capacity);
