/* What the host allocator's test programs share. The readers of /proc do not allocate. */
#pragma once

#include "check.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/wait.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* Hides a value's origin, so that the compiler neither warns about a call nor removes it. */
#ifdef __clang_analyzer__
void *opaque(void *pointer); /* The analyzer takes a pointer that enters an asm for a leak. */
#else
static inline void *opaque(void *pointer)
{
    __asm__ volatile("" : "+r"(pointer) : : "memory");
    return pointer;
}
#endif

static inline size_t opaque_size(size_t size)
{
    return (size_t)opaque((void *)size);
}

static inline uint64_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return *state >> 24;
}

static inline void *filled(void *block, size_t size, int byte)
{
    if (!block) {
        fprintf(stderr, "no block of %zu bytes\n", size);
        exit(1);
    }
    return opaque(memset(block, byte, size));
}

static inline bool holds(const void *block, size_t size, int byte)
{
    const unsigned char *bytes = (const unsigned char *)block;
    return size == 0 || (bytes[0] == (unsigned char)byte && !memcmp(bytes, bytes + 1, size - 1));
}

static inline size_t proc_field(const char *path, const char *label)
{
    char text[8192];
    int file = open(path, O_RDONLY);
    CHECK(file >= 0);
    ssize_t length = read(file, text, sizeof text - 1);
    close(file);
    CHECK(length > 0);
    text[length] = '\0';
    const char *line = strstr(text, label);
    CHECK(line);
    return strtoul(line + strlen(label), NULL, 10);
}

static inline size_t resident(void)
{
    return proc_field("/proc/self/status", "VmRSS:") * KiB;
}

static inline size_t thread_count(void)
{
    return proc_field("/proc/self/status", "Threads:");
}

static inline void check_below(size_t actual, size_t limit, const char *what, int line)
{
    if (actual >= limit) {
        fprintf(stderr, "line %d: %s is %zu, not below %zu\n", line, what, actual, limit);
        exit(1);
    }
}

#define BELOW(actual, limit) check_below(actual, limit, #actual, __LINE__)

static inline void *symbol(void *handle, const char *name)
{
    void *address = dlsym(handle, name);
    check_equal(address != NULL, 1, name, __LINE__);
    return address;
}

static inline pthread_t start_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    OK(pthread_create(&thread, NULL, function, argument));
    return thread;
}

static inline void *join_thread(pthread_t thread)
{
    void *result;
    OK(pthread_join(thread, &result));
    return result;
}

/* The alarm turns a deadlock in the child into a failure. */
static inline void in_child(void (*function)(void))
{
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        alarm(60);
        function();
        _exit(0);
    }
    int status;
    EQUAL(waitpid(child, &status, 0), child);
    EQUAL(status, 0);
}

/* Allocates, checks and frees blocks of 1 byte to 1 MiB. */
static inline void use_the_heap(void)
{
    void *blocks[21];
    for (int i = 0; i < 21; i++)
        blocks[i] = filled(malloc((size_t)1 << i), (size_t)1 << i, i);
    for (int i = 0; i < 21; i++) {
        CHECK(holds(blocks[i], (size_t)1 << i, i));
        free(blocks[i]);
    }
}

/* Runs STATEMENTS with `size` set to small and large sizes. They allocate that much, fill it and
 * free it. About 170 MiB go through, so frees that are dropped in silence show as growth. */
#define CHECK_NO_GROWTH(...)                                    \
    do {                                                        \
        size_t before = resident();                             \
        for (size_t pass = 0; pass < 30000; pass++) {           \
            size_t size = pass % 64 ? 1 + pass % 5000 : 200000; \
            __VA_ARGS__;                                        \
        }                                                       \
        BELOW(resident(), before + 32 * MiB);                   \
    } while (0)
