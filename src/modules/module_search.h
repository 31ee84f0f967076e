/* Finds a library by name, in the places and the order that ld.so(8) gives. */
#pragma once

#include <limits.h>

#include "base/elf_file.h"
#include "base/objects.h"

/* An object, loaded or not, that asks for a library. */
struct mw_requester {
    const char *path;                  /* empty for the executable */
    const char *rpath, *runpath;       /* or NULL */
    const struct mw_requester *parent; /* the object that needs this one, or NULL */
};

/* Start with zeros. Too large for a small thread's stack. */
struct mw_search {
    struct mw_elf_file file; /* open after a search that succeeds; the caller closes it */
    char path[PATH_MAX];     /* of that file */
    char executable[PATH_MAX];
    char *cache; /* ld.so.cache, read when first needed */
    size_t cache_size;
};

struct mw_requester mw_requester_for(const struct mw_object *object);

bool mw_search_library(struct mw_search *search, const char *name,
                       const struct mw_requester *requester);

/* The same, but the executable's RUNPATH counts too, though the loader does not pass it on. */
bool mw_search_programs_library(struct mw_search *search, const char *name,
                                const struct mw_requester *requester);

/* Looks in just one of the places that the program's environment offers. */
enum mw_offer {
    MW_OFFER_RPATH,
    MW_OFFER_LIBRARY_PATH,
    MW_OFFER_RUNPATH,
    MW_OFFER_SYSTEM,
    MW_OFFERS
};
bool mw_search_offer(struct mw_search *search, const char *name, enum mw_offer offer);

void mw_search_end(struct mw_search *search);

/* For start-up. The loader reads LD_LIBRARY_PATH once, so a later change does not count. */
void mw_remember_library_path(void);
