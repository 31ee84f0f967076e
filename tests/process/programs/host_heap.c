/* Every route to malloc reaches one heap. */
#include "host.h"

#include <gnu/lib-names.h>

// NOLINTBEGIN(clang-analyzer-unix.Malloc)

static void mix_with(void *handle, const char *malloc_name, const char *realloc_name,
                     const char *free_name)
{
    void *(*allocate)(size_t) = symbol(handle, malloc_name);
    void *(*resize)(void *, size_t) = symbol(handle, realloc_name);
    void (*release)(void *) = symbol(handle, free_name);
    CHECK_NO_GROWTH(release(filled(malloc(size), size, 1)));
    CHECK_NO_GROWTH(free(filled(allocate(size), size, 2)));
    for (size_t size = 1; size < 10 * MiB; size *= 3) {
        void *block = filled(allocate(size), size, 3);
        CHECK(malloc_usable_size(block) >= size);
        block = resize(realloc(block, 2 * size), 4 * size);
        CHECK(holds(block, size, 3));
        free(block);
    }
}

static void mix_with_plugin(int flags)
{
    void *plugin = dlopen("libhost_plugin.so", flags);
    CHECK(plugin);
    mix_with(plugin, "plugin_allocate", "plugin_resize", "plugin_release");
    OK(dlclose(plugin));
}

static void plugin(void)
{
    mix_with_plugin(RTLD_NOW);
}

static void deep_bound_plugin(void)
{
    mix_with_plugin(RTLD_NOW | RTLD_DEEPBIND);
}

static void lazy_deep_bound_plugin(void)
{
    mix_with_plugin(RTLD_LAZY | RTLD_DEEPBIND);
}

static void mix_with_the_other_allocating_names(void *handle, const char *prefix)
{
    static const char *const two_arguments[] = {"calloc", "memalign"};
    static const char *const one_argument[] = {"valloc", "pvalloc"};
    char name[32];
    for (int i = 0; i < 2; i++) {
        snprintf(name, sizeof name, "%s%s", prefix, two_arguments[i]);
        void *(*two)(size_t, size_t) = symbol(handle, name);
        CHECK_NO_GROWTH(free(filled(two(1, size), size, 1)));
        snprintf(name, sizeof name, "%s%s", prefix, one_argument[i]);
        void *(*one)(size_t) = symbol(handle, name);
        CHECK_NO_GROWTH(free(filled(one(size), size, 1)));
    }
}

static void handle_of_libc(void)
{
    void *libc = dlopen(LIBC_SO, RTLD_NOW);
    mix_with(libc, "malloc", "realloc", "free");
    mix_with_the_other_allocating_names(libc, "");

    void *(*aligned)(size_t, size_t) = symbol(libc, "aligned_alloc");
    int (*posix)(void **, size_t, size_t) = symbol(libc, "posix_memalign");
    void *(*resize_array)(void *, size_t, size_t) =
        __GLIBC_PREREQ(2, 26) ? symbol(libc, "reallocarray") : (void *)reallocarray;
    size_t (*usable_size)(void *) = symbol(libc, "malloc_usable_size");
    void *block;
    OK(posix(&block, 64, 100));
    free(block);
    block = resize_array(aligned(64, 128), 10, 100);
    EQUAL(usable_size(block), malloc_usable_size(block));
    free(block);
}

static void internal_names_of_libc(void)
{
    void *handles[] = {RTLD_DEFAULT, dlopen(LIBC_SO, RTLD_NOW)};
    for (int i = 0; i < 2; i++) {
        mix_with(handles[i], "__libc_malloc", "__libc_realloc", "__libc_free");
        mix_with_the_other_allocating_names(handles[i], "__libc_");
    }
}

#ifdef __x86_64__
#define OLDEST_VERSION "GLIBC_2.2.5"
#else
#define OLDEST_VERSION "GLIBC_2.17"
#endif

/* Programs built before glibc 2.26 have such a reference. */
void old_cfree(void *block);
__asm__(".symver old_cfree, cfree@" OLDEST_VERSION);

static void old_names(void)
{
    CHECK_NO_GROWTH(old_cfree(filled(malloc(size), size, 1)));
    void (*versioned_free)(void *) = dlvsym(dlopen(LIBC_SO, RTLD_NOW), "free", OLDEST_VERSION);
    CHECK(versioned_free);
    CHECK_NO_GROWTH(versioned_free(filled(malloc(size), size, 1)));
}

static void blocks_that_libc_allocates(void)
{
    char *text;
    size_t capacity = 1;
    CHECK(asprintf(&text, "%5000d", 1) == 5000);
    char *line = malloc(capacity);
    FILE *stream = fmemopen(text, 5000, "r");
    EQUAL(getline(&line, &capacity, stream), 5000);
    OK(fclose(stream));
    free(realloc(strdup(line), 10000));
    free(realpath(".", NULL));
    free(line);
    free(text);
}

// NOLINTEND(clang-analyzer-unix.Malloc)

SCENARIOS(SCENARIO(plugin), SCENARIO(deep_bound_plugin), SCENARIO(lazy_deep_bound_plugin),
          SCENARIO(handle_of_libc), SCENARIO(internal_names_of_libc), SCENARIO(old_names),
          SCENARIO(blocks_that_libc_allocates))
