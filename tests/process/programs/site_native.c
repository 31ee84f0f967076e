/* Runs out of memory in native code, or has a Python that it loads do so. */
#include <dlfcn.h>
#include <string.h>

#include "gpu.h"

#define NOT_INLINED __attribute__((noinline))

static volatile int result;

static NOT_INLINED void ask_for_too_much(void)
{
    result = cuMemAlloc(&(CUdeviceptr){0}, (size_t)1 << 40);
}

/* The shape of a static libcudart under Thrust, with their symbols. */
static NOT_INLINED void inner(void) __asm__("libcudart_static_4d8b");
static NOT_INLINED void entry(void) __asm__("cudaMalloc");
static NOT_INLINED void wrapper(void) __asm__("_ZN6thrust2mr9allocatorIfE8allocateEm");
static NOT_INLINED void user(void) __asm__("_ZN3app5ModelIfLi3EE4growEm");

static void inner(void)
{
    result = cuMemAlloc(&(CUdeviceptr){0}, (size_t)1 << 41);
}

#define CALLER(name, callee) \
    static void name(void)   \
    {                        \
        callee();            \
        result++;            \
    }
CALLER(entry, inner)
CALLER(wrapper, entry)
CALLER(user, wrapper)

static NOT_INLINED void recurse(int depth) // NOLINT(misc-no-recursion)
{
    if (depth)
        recurse(depth - 1);
    else
        ask_for_too_much();
    result++;
}

/* The base of a coroutine's stack may hold any return address. */
static NOT_INLINED void under_a_false_return_address(void)
{
    void *volatile *address = (void **)__builtin_frame_address(0) + 1;

    *address = (void *)0x1230;
    ask_for_too_much();
    _Exit(1);
}

int main(int count, char **words)
{
    use_device(0);
    if (strcmp(words[1], "embed") == 0) {
        allocate(1 << 20);
        void *python = dlopen(words[2], RTLD_NOW | RTLD_GLOBAL);
        int (*python_main)(int, char **) = python ? dlsym(python, "Py_BytesMain") : NULL;
        return python_main ? python_main(count - 3, words + 3) : 2;
    }
    if (strcmp(words[1], "wrapped") == 0)
        user();
    else if (strcmp(words[1], "coroutine") == 0)
        under_a_false_return_address();
    else
        recurse(strcmp(words[1], "deep") == 0 ? 10000 : 0);
    return 1;
}
