#include "modules/cxx_strings.h"

#include <string.h>

#include "modules/cxx_names.h"

unsigned mw_string_abi(const struct mw_object *object)
{
    size_t count = mw_object_symbol_count(object);
    unsigned abi = 0;

    /* Imports come first, and nearly always tell. A large library has 100,000 exports. */
    for (size_t i = 1; i < count && !(abi && object->symbols[i].st_shndx != SHN_UNDEF); i++)
        abi |= mw_name_string_abi(object->strings + object->symbols[i].st_name);
    return abi;
}

static bool is_state(const struct mw_object *module, const struct mw_reference *reference)
{
    return ELF64_ST_TYPE(reference->symbol->st_info) == STT_OBJECT &&
           mw_is_variable(module, reference->own);
}

static bool is_guard(const char *name)
{
    return strncmp(name, "_ZGV", 4) == 0;
}

/* A guard goes with its variable. */
static bool sizes_differ(const struct mw_object *module, const struct mw_object *captor,
                         const char *name)
{
    char variable[512] = "_Z";

    if (is_guard(name)) {
        mw_copy_text(variable + 2, sizeof variable - 2, name + 4);
        name = variable;
    }
    const ElfW(Sym) *one = mw_object_definition(module, name, NULL);
    const ElfW(Sym) *other = mw_object_definition(captor, name, NULL);
    return one && other && one->st_size != other->st_size;
}

/* A singleton may lead to objects of the captor's layout, which only the captor's code can use. */
static bool shares_state(const struct mw_object *module, const struct mw_object *captor)
{
    for (struct mw_reference at = {0}; mw_next_reference(module, &at);)
        if (at.own && mw_object_holds(captor, at.bound) && is_state(module, &at) &&
            !mw_name_may_be_std(at.name) && !sizes_differ(module, captor, at.name))
            return true;
    return false;
}

static const struct mw_captor *captor_at(struct mw_string_abis *known,
                                         const struct mw_object *module, const void *address)
{
    for (unsigned i = 0; i < mw_min(known->count, MW_COUNT(known->captors)); i++)
        if (mw_object_holds(&known->captors[i].object, address))
            return &known->captors[i];
    struct mw_captor *captor = &known->captors[known->count % MW_COUNT(known->captors)];
    if (!mw_object_at(address, &captor->object))
        return NULL;
    if (!known->count++)
        known->own = mw_string_abi(module);
    unsigned theirs = known->own ? mw_string_abi(&captor->object) : 0;
    captor->differs = theirs && theirs != known->own;
    captor->shares_state = captor->differs && shares_state(module, &captor->object);
    return captor;
}

enum mw_string_judgement mw_judge_capture(struct mw_string_abis *known,
                                          const struct mw_object *module,
                                          const struct mw_reference *reference)
{
    const char *name = reference->name;
    const struct mw_captor *captor =
        strncmp(name, "_Z", 2) == 0 ? captor_at(known, module, reference->bound) : NULL;
    const ElfW(Sym) *theirs =
        captor && captor->differs ? mw_object_definition(&captor->object, name, NULL) : NULL;

    if (!theirs)
        return MW_LEAVE_BOUND;
    /* Any copy of an inline function or a template will do. An ordinary one may be an override. */
    bool is_inline = ELF64_ST_BIND(reference->symbol->st_info) != STB_GLOBAL &&
                     ELF64_ST_BIND(theirs->st_info) != STB_GLOBAL;
    if (is_state(module, reference)) {
        if (!sizes_differ(module, &captor->object, name))
            return MW_LEAVE_BOUND;
        return is_inline ? MW_BIND_TO_OWN : MW_CANNOT_CURE;
    }
    /* Exceptions and casts compare type information, which has no layout. */
    bool is_code = ELF64_ST_TYPE(theirs->st_info) == STT_FUNC || strncmp(name, "_ZTV", 4) == 0;
    return is_inline && is_code && (mw_name_may_be_std(name) || !captor->shares_state)
               ? MW_BIND_TO_OWN
               : MW_LEAVE_BOUND;
}
