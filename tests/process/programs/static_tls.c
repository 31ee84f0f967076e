/* static_tls load MODULE...: opens each module, and checks its variable in two threads.
 * static_tls asked|default|supplied SIZE: prints how much stack such a thread has left.
 * With -DBYTES, a module with that much TLS. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef BYTES

static __thread char block[BYTES] = {7};

void *use(void *unused);

void *use(void *unused)
{
    return block[0]++ == 7 && block[BYTES - 1]++ == 0 ? block : unused;
}

#else

static char supplied[1 << 20] __attribute__((aligned(4096)));

static void require(int holds, const char *what)
{
    if (!holds) {
        puts(what);
        exit(1);
    }
}

static void *in_thread(const pthread_attr_t *attributes, void *(*run)(void *))
{
    pthread_t thread;
    void *result;

    require(pthread_create(&thread, attributes, run, NULL) == 0, "the thread did not start");
    pthread_join(thread, &result);
    return result;
}

static void *stack_left(void *unused)
{
    pthread_attr_t actual;
    void *bottom;
    size_t size;

    pthread_getattr_np(pthread_self(), &actual);
    pthread_attr_getstack(&actual, &bottom, &size);
    pthread_attr_destroy(&actual);
    return (void *)((uintptr_t)&unused - (uintptr_t)bottom);
}

static void *frame(void *unused)
{
    (void)unused;
    return __builtin_frame_address(0);
}

static void load(const char *path)
{
    void *module = dlopen(path, RTLD_NOW);

    require(module != NULL, dlerror());
    void *(*use)(void *) = (void *(*)(void *))dlsym(module, "use");
    require(use(NULL) && in_thread(NULL, use), "a thread's copy was not fresh");
}

static size_t measure(const char *kind, size_t size)
{
    pthread_attr_t attributes;
    size_t after;

    pthread_attr_init(&attributes);
    if (strcmp(kind, "default") == 0)
        return (size_t)in_thread(NULL, stack_left);
    if (strcmp(kind, "supplied") == 0) {
        require(pthread_attr_setstack(&attributes, supplied, size) == 0, "too small");
        size_t left = (uintptr_t)in_thread(&attributes, frame) - (uintptr_t)supplied;
        require(left < size, "the thread ran on another stack");
        return left;
    }
    require(pthread_attr_setstacksize(&attributes, size) == 0, "too small");
    size_t left = (size_t)in_thread(&attributes, stack_left);
    pthread_attr_getstacksize(&attributes, &after);
    require(after == size, "the caller's attributes changed");
    return left;
}

int main(int argc, char **argv)
{
    if (strcmp(argv[1], "load") != 0)
        printf("%zu\n", measure(argv[1], strtoul(argv[2], NULL, 0)));
    else
        for (int i = 2; i < argc; i++)
            load(argv[i]);
    return 0;
}

#endif
