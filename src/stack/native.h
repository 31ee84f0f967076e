/* The calling thread's native frames, and whose code they are. */
#pragma once

#include <stdbool.h>

#include "record/record.h"

struct mw_native_object {
    uintptr_t bias, start, end;
    const char *path; /* the loader's own; empty for the executable */
    uint64_t path_hash;
};

/* Since glibc 2.35 it takes no lock. */
bool mw_native_object_at(uintptr_t address, struct mw_native_object *found);

/* Innermost first, without memweir's own, and each caller once. The paths are valid until the
 * thread returns from its hook. */
struct mw_native_stack {
    unsigned count;
    unsigned first_caller; /* past the driver and the runtimes; may equal `count` */
    enum mw_framework framework;
    bool has_libpython, has_libtorch, has_torch_allocator;
    struct mw_native_frame {
        const char *path;
        uintptr_t offset; /* within the call instruction */
        uint64_t hash;
    } frames[MW_MOST_FRAMES - 1];
};

void mw_native_stack(struct mw_native_stack *stack);

/* Looks up what the next one needs, which takes the loader's lock. */
void mw_native_start(void);

/* For an address in one of this thread's frames: itself, or if it is in libc or libstdc++, the call
 * that led there. It takes no lock, so before glibc 2.35 it is always itself. */
uintptr_t mw_native_past_runtimes(uintptr_t address);

struct mw_code {
    uintptr_t start, size;
};

/* Whether one of these functions is on the calling thread's stack. */
bool mw_native_is_under(const struct mw_code *functions, unsigned count);

/* The framework that this process has loaded and whose pool is on. */
enum mw_framework mw_loaded_framework(void);
