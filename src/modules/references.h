/* A loaded object's references to symbols: where the loader has bound each, and moving one. */
#pragma once

#include "base/objects.h"

/* Data relocations come first, without the many that name no symbol, and then calls. */
struct mw_relocations {
    const ElfW(Rela) * data, *calls;
    size_t data_count, count;
};

struct mw_reference {
    const ElfW(Sym) * symbol; /* in the object's own table */
    const char *name;
    void **slot;
    intptr_t addend;
    unsigned type; /* of the relocation */
    void *own;     /* the object's own definition, or NULL */
    void *bound;   /* NULL if it is thread-local, undefined, or a call that is not bound yet */
    bool is_thread_local, is_unbound;
    struct mw_relocations tables;
    size_t next;
};

/* Steps through them. Start with zeros. */
bool mw_next_reference(const struct mw_object *object, struct mw_reference *reference);

/* The object's first reference to one of its symbols. `type` 0 takes any that is not a call. */
bool mw_reference_to(const struct mw_object *object, const ElfW(Sym) * symbol, unsigned type,
                     struct mw_reference *found);

/* The version that the linker chose for an undefined symbol, if it found it in `library`. */
const char *mw_linked_version(const struct mw_object *object, const ElfW(Sym) * symbol,
                              const char *library);

/* The definition that the loader would take for a reference with that version, or with NULL. */
const ElfW(Sym) *
    mw_versioned_definition(const struct mw_object *object, const char *name, const char *version);

/* Opens or closes the read-only segment that holds the address. False if the kernel refuses. */
bool mw_set_writable(const struct mw_object *object, const void *address, bool writable);

/* Whether the program can write there. */
bool mw_is_variable(const struct mw_object *object, const void *address);

/* A run of changes to one object, which opens its read-only tables once. */
struct mw_edit {
    const struct mw_object *object;
    const void *opened;
};

/* These return false if the kernel refuses. The second takes a model of the same type. */
bool mw_edit_bind(struct mw_edit *edit, const struct mw_reference *reference, void *target);
bool mw_edit_bind_like(struct mw_edit *edit, const struct mw_reference *reference,
                       const struct mw_reference *model);
void mw_edit_end(struct mw_edit *edit);
