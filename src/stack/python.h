/* CPython's frames, read in place without the GIL. A thread inside a hook cannot change its own
 * frames, and they keep their code objects alive. Nothing here allocates or takes a lock, but for
 * mw_python_look(), which walks the loader's list. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A str's characters, each `width` bytes wide. Of a very long one, the end. */
struct mw_python_name {
    const void *chars;
    uint32_t length, width;
};

/* Where another thread's names are copied to. */
struct mw_python_copies {
    uint32_t file[128], function[32];
};

struct mw_python_walk {
    const struct mw_interpreter *interpreter;
    struct mw_python_copies *copies; /* NULL for this thread's own frames */
    int memory;
    unsigned steps;
    uintptr_t next;

    /* The frame that mw_python_step() reached. */
    uintptr_t frame, code;
    struct mw_python_name file, function;
};

/* Looks for an interpreter of a known version, unless one is in use. */
void mw_python_look(void);

/* Whether that has found one. */
bool mw_python_is_known(void);

/* Whether there is one, and it has started and is not finalising. */
bool mw_python_runs(void);

/* The calling thread's state, or 0. */
uintptr_t mw_python_thread(void);

/* Starts before the innermost frame of this thread's own state, which may be 0. */
void mw_python_begin(struct mw_python_walk *walk, uintptr_t thread);

/* The same for a state that may be running or freed. `memory` is /proc/self/mem, and all is read
 * through it, so the answer may be wrong but nothing faults. */
void mw_python_begin_other(struct mw_python_walk *walk, uintptr_t thread, int memory,
                           struct mw_python_copies *copies);

bool mw_python_step(struct mw_python_walk *walk);
uint32_t mw_python_line(const struct mw_python_walk *walk);

/* This thread's innermost frames in one quick pass, without their names. */
enum { MW_MOST_SKIMMED = 128 };
struct mw_python_skim {
    unsigned count;
    uint64_t hash;      /* of each frame's code and instruction, by address */
    uint64_t innermost; /* the same of the first alone */
    uintptr_t frames[MW_MOST_SKIMMED];
};
void mw_python_skim(struct mw_python_skim *skim);

/* A dead code object's address may come back. This tells a skimmed frame's code from that one. */
uint64_t mw_python_fingerprint(uintptr_t frame);

/* The first argument of one of this thread's frames, or 0 if it cannot be had. */
uintptr_t mw_python_self(uintptr_t frame);

/* What python_objects.c needs of the interpreter. */
struct mw_python_api {
    int (*dict_next)(uintptr_t dict, ptrdiff_t *position, uintptr_t *key, uintptr_t *value);
    uintptr_t dict_type, false_object;
    unsigned minor;
};
const struct mw_python_api *mw_python_api(void);

/* Whether an object is the str with this ASCII text. */
bool mw_python_str_is(uintptr_t object, const char *text);

/* Terminated UTF-8. What does not fit is cut from the start, and "..." stands for it. */
void mw_python_text(struct mw_python_name name, char *text, size_t capacity);
