#include "modules/module_closure.h"

#include <string.h>

#include "base/compiler.h"
#include "base/system.h"
#include "modules/cxx_names.h"

enum { LONGEST_CALLER_CHAIN = 8, LONGEST_SEARCH_PATH = 16 * 1024 };

static int has_path(struct dl_phdr_info *info, size_t size, void *path)
{
    (void)size;
    return info->dlpi_name && strcmp(info->dlpi_name, path) == 0;
}

static bool answers_to(const struct mw_object *object, void *name)
{
    return strcmp(*object->soname ? object->soname : basename(object->path), name) == 0;
}

static bool is_loaded(const char *name)
{
    return strchr(name, '/') ? dl_iterate_phdr(has_path, (void *)name)
                             : mw_object_find(answers_to, (void *)name, NULL);
}

static const char *keep(struct mw_closure *closure, const char *text)
{
    size_t size = strlen(text) + 1;

    if (size > sizeof closure->text - closure->text_used)
        return NULL;
    closure->text_used += size;
    return memcpy(closure->text + closure->text_used - size, text, size);
}

/* Keeps a string of the open file. NULL if it has none. */
static const char *keep_entry(struct mw_closure *closure, const ElfW(Dyn) * entry)
{
    char *text = closure->text + closure->text_used;
    size_t room = sizeof closure->text - closure->text_used;

    /* Most strings are short, and a long read would touch pages for nothing. */
    if (room < LONGEST_SEARCH_PATH ||
        !(mw_elf_string(&closure->search.file, entry, text, NAME_MAX + 1) ||
          mw_elf_string(&closure->search.file, entry, text, LONGEST_SEARCH_PATH)))
        return NULL;
    closure->text_used += strlen(text) + 1;
    return text;
}

const struct mw_module *mw_closure_named(const struct mw_closure *closure, const char *name)
{
    for (const struct mw_module *module = closure->modules;
         module < closure->modules + closure->count; module++)
        if (strcmp(module->name, name) == 0 ||
            (module->soname && strcmp(module->soname, name) == 0))
            return module;
    return NULL;
}

static void add(struct mw_closure *closure, const char *name, const struct mw_module *parent)
{
    if (name && closure->count < MW_COUNT(closure->modules) && !mw_closure_named(closure, name) &&
        !is_loaded(name))
        closure->modules[closure->count++] =
            (struct mw_module){.name = name, .place.parent = &parent->place};
}

static enum mw_module_kind classify(const struct mw_elf_file *file, const char *soname)
{
    if (strcmp(soname, MW_CXX_SONAME) != 0 && mw_elf_defines(file, MW_CXX_LOCALE_STATE, NULL))
        return MW_MODULE_PRIVATE_RUNTIME;
    if (strcmp(soname, MW_JEMALLOC_SONAME) == 0 && mw_elf_segment(file, PT_TLS) &&
        mw_elf_defines(file, "mallocx", NULL))
        return MW_MODULE_JEMALLOC;
    return MW_MODULE_PLAIN;
}

/* Finds the module's file, describes it, and queues what it needs. */
static void inspect(struct mw_closure *closure, struct mw_module *module,
                    const struct mw_requester *requester)
{
    struct mw_elf_file *file = &closure->search.file;

    if (!mw_search_library(&closure->search, module->name, requester))
        return;
    if (!is_loaded(closure->search.path) &&
        (module->place.path = keep(closure, closure->search.path))) {
        module->soname = keep_entry(closure, mw_elf_entry(file, DT_SONAME));
        module->place.rpath = keep_entry(closure, mw_elf_entry(file, DT_RPATH));
        module->place.runpath = keep_entry(closure, mw_elf_entry(file, DT_RUNPATH));
        module->kind = classify(file, module->soname ? module->soname : "");
        const ElfW(Dyn) *flags = mw_elf_entry(file, DT_FLAGS);
        const ElfW(Phdr) *tls = mw_elf_segment(file, PT_TLS);
        module->static_tls = tls && flags && flags->d_un.d_val & DF_STATIC_TLS ? tls->p_memsz : 0;
        for (unsigned i = 0; i < file->dynamic_count; i++)
            if (file->dynamic[i].d_tag == DT_NEEDED)
                add(closure, keep_entry(closure, &file->dynamic[i]), module);
    }
    mw_elf_close(file);
}

static bool brought_in(const struct mw_object *object, void *data)
{
    const struct mw_object *needed = data;

    return object->position < needed->position && mw_object_links_to(object, needed);
}

/* The caller, the library that it was loaded for, and so on: their RPATHs all count. */
static void describe_callers(const void *caller, struct mw_requester *chain)
{
    struct mw_object object, parent;

    if (!mw_object_at(caller, &object))
        return;
    chain[0] = mw_requester_for(&object);
    for (unsigned i = 1; i < LONGEST_CALLER_CHAIN && object.position &&
                         mw_object_find(brought_in, &object, &parent);
         i++) {
        object = parent;
        chain[i] = mw_requester_for(&object);
        chain[i - 1].parent = &chain[i];
    }
}

struct mw_closure *mw_closure_read(const char *path, const void *caller)
{
    struct mw_requester callers[LONGEST_CALLER_CHAIN] = {{.path = ""}};
    struct mw_closure *closure;

    if (is_loaded(path) || !(closure = mw_map(sizeof *closure)))
        return NULL;
    if (!strchr(path, '/') || strchr(path, '$'))
        describe_callers(caller, callers);

    /* The callers' paths serve to find the module, but the loader does not hand them down. */
    closure->modules[closure->count++].name = path;
    inspect(closure, closure->modules, callers);
    for (unsigned i = 1; i < closure->count; i++)
        inspect(closure, &closure->modules[i], closure->modules[i].place.parent);
    return closure;
}

void mw_closure_free(struct mw_closure *closure)
{
    mw_search_end(&closure->search);
    mw_unmap(closure, sizeof *closure);
}

const struct mw_module *mw_closure_next(const struct mw_closure *closure, enum mw_module_kind kind,
                                        const struct mw_module *last)
{
    for (const struct mw_module *module = last ? last + 1 : closure->modules;
         module < closure->modules + closure->count; module++)
        if (module->kind == kind)
            return module;
    return NULL;
}
