/* The files that one dlopen is about to load: the module, and what it needs that is not loaded. */
#pragma once

#include "modules/module_search.h"

#define MW_JEMALLOC_SONAME "libjemalloc.so.2"

enum mw_module_kind {
    MW_MODULE_PLAIN,
    MW_MODULE_PRIVATE_RUNTIME, /* exports a copy of libstdc++ under another name */
    MW_MODULE_JEMALLOC,        /* libjemalloc.so.2, with unprefixed names and static TLS */
};

struct mw_module {
    struct mw_requester place;
    const char *name; /* as it was asked for */
    const char *soname;
    enum mw_module_kind kind;
    size_t static_tls; /* the bytes that it needs, if it says so */
};

/* In pages of its own, of which only the used ones cost anything. What does not fit is left out. */
struct mw_closure {
    unsigned count;
    size_t text_used;
    struct mw_search search;
    struct mw_module modules[1024]; /* in the loader's order, which is breadth first */
    char text[512 * 1024];
};

/* NULL if nothing new would be loaded. `caller` is the return address of the call to dlopen. */
struct mw_closure *mw_closure_read(const char *path, const void *caller);
void mw_closure_free(struct mw_closure *closure);

/* The next module of a kind after `last`. Start with NULL. */
const struct mw_module *mw_closure_next(const struct mw_closure *closure, enum mw_module_kind kind,
                                        const struct mw_module *last);
const struct mw_module *mw_closure_named(const struct mw_closure *closure, const char *name);
