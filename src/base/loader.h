/* The dynamic loader's entry points, past memweir's own wrappers. */
#pragma once

#include <dlfcn.h>

struct mw_loader {
    void *(*open)(const char *path, int flags);
    void *(*symbol)(void *handle, const char *name);
    int (*close)(void *handle);
};

/* The next definitions after memweir's: another preload's, or glibc's. */
const struct mw_loader *mw_loader(void);
