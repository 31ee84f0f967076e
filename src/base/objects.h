/* The loaded objects and their dynamic symbols, read in place. dlsym and dladdr cannot serve on a
 * hook path: they allocate, and they clear the message that dlerror() is holding for the program.
 */
#pragma once

#include <link.h>
#include <stdbool.h>

#include "base/text.h"

/* Valid for as long as the object stays loaded. */
struct mw_object {
    unsigned position; /* in load order; the executable is 0 */
    unsigned segment_count;
    uintptr_t bias, start, end;
    const char *path;   /* empty for the executable */
    const char *soname; /* empty if it has none */
    const ElfW(Phdr) * segments;
    const ElfW(Dyn) * dynamic;
    ElfW(Sym) * symbols;
    const char *strings;
    const ElfW(Versym) * versions;
    const uint32_t *gnu_hash, *sysv_hash;
};

typedef bool mw_object_test(const struct mw_object *object, void *data);

/* Finds the first object, in load order, that passes. The loader's list is locked meanwhile, so
 * the test must not load anything. `found` may be NULL. */
bool mw_object_find(mw_object_test *test, void *data, struct mw_object *found);
/* The same among the objects from a position on. */
bool mw_object_find_from(unsigned position, mw_object_test *test, void *data,
                         struct mw_object *found);
bool mw_object_at(const void *address, struct mw_object *found);
bool mw_object_named(const char *soname, struct mw_object *found);

static inline bool mw_object_holds(const struct mw_object *object, const void *address)
{
    return (uintptr_t)address >= object->start && (uintptr_t)address < object->end;
}

/* The same, but exact for the program and the loader. The kernel may put any mapping into the gaps
 * between their segments. */
bool mw_object_maps(const struct mw_object *object, const void *address);

/* Fills in the soname and the symbol tables, from `bias` and `dynamic` alone. */
void mw_object_read_tables(struct mw_object *object);

/* The address that an entry of the dynamic section points to, or NULL. */
void *mw_object_table(const struct mw_object *object, ElfW(Sxword) tag);

/* The value of such an entry, or 0. */
uintptr_t mw_object_number(const struct mw_object *object, ElfW(Sxword) tag);
size_t mw_object_symbol_count(const struct mw_object *object);

/* The first library that the object needs whose name starts with `prefix`, or NULL. */
const char *mw_object_needs(const struct mw_object *object, const char *prefix);

/* Steps through the object's definitions of `name`, one for each version. Start with NULL. */
ElfW(Sym) *
    mw_object_definition(const struct mw_object *object, const char *name, ElfW(Sym) * last);

static inline void *mw_symbol_address(const struct mw_object *object, const ElfW(Sym) * symbol)
{
    return (void *)(object->bias + symbol->st_value);
}

/* Whether a library that the object needs is `needed`. */
bool mw_object_links_to(const struct mw_object *object, const struct mw_object *needed);

/* False if the object surely lacks a symbol that `definer` has. It does not read the name. */
bool mw_object_may_define_too(const struct mw_object *object, const struct mw_object *definer,
                              const ElfW(Sym) * symbol);

/* What dlsym would find in this object alone, or NULL. */
void *mw_object_symbol(const struct mw_object *object, const char *name);

/* The first definition in an object that was loaded after memweir, or NULL. */
void *mw_next_symbol(const char *name);

/* The same among the objects that the process started with, and the first of all in those. */
void *mw_next_initial_symbol(const char *name);
void *mw_first_symbol(const char *name);

/* Adds "name+0x1c in /path/libx.so", or the offset in the file where no symbol covers it. */
void mw_describe_address(struct mw_text *text, const void *address);

/* Whether the object was preloaded or linked, which puts it in the global scope for good. */
bool mw_object_is_initial(const struct mw_object *object);
bool mw_is_in_initial_object(const void *address);
bool mw_object_follows_memweir(const struct mw_object *object);
