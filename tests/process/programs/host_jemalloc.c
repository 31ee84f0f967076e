/* A program that is linked to libjemalloc and uses its own interface. */
#include "host.h"

/* Declared here, so that the shared library is enough to build this. */
void *mallocx(size_t size, int flags);
void *rallocx(void *block, size_t size, int flags);
size_t xallocx(void *block, size_t size, size_t extra, int flags);
size_t sallocx(const void *block, int flags);
void dallocx(void *block, int flags);
void sdallocx(void *block, size_t size, int flags);
size_t nallocx(size_t size, int flags);
int mallctl(const char *name, void *old, size_t *old_size, void *new, size_t new_size);
int mallctlnametomib(const char *name, size_t *mib, size_t *length);
int mallctlbymib(const size_t *mib, size_t length, void *old, size_t *old_size, void *new,
                 size_t new_size);
void malloc_stats_print(void (*write)(void *, const char *), void *argument, const char *options);

enum { ALIGN_4096 = 12, ZERO = 0x40, NO_CACHE = 1 << 8, ARENA_SHIFT = 20 };

// NOLINTBEGIN(clang-analyzer-unix.Malloc)

static void read_setting(const char *name, void *value, size_t size)
{
    OK(mallctl(name, value, &size, NULL, 0));
}

static void its_names_mix_with_malloc_and_free(void)
{
    CHECK_NO_GROWTH(free(filled(mallocx(size, 0), size, 1)));
    CHECK_NO_GROWTH(free(filled(mallocx(size, ALIGN_4096 | NO_CACHE), size, 1)));
    CHECK_NO_GROWTH(dallocx(filled(malloc(size), size, 1), 0));
    CHECK_NO_GROWTH(sdallocx(filled(malloc(size), size, 1), size, 0));
    CHECK_NO_GROWTH(sdallocx(filled(mallocx(size, 0), size, 1), size, 0));
    CHECK_NO_GROWTH(free(rallocx(filled(malloc(size), size, 1), 2 * size, 0)));
    CHECK_NO_GROWTH(dallocx(realloc(filled(mallocx(size, 0), size, 1), 2 * size), NO_CACHE));
}

static void its_names_mix_with_new_and_delete(void)
{
    void *(*operator_new)(size_t) = symbol(RTLD_DEFAULT, "_Znwm");
    void (*operator_delete)(void *) = symbol(RTLD_DEFAULT, "_ZdlPv");
    void (*sized_delete)(void *, size_t) = symbol(RTLD_DEFAULT, "_ZdlPvm");
    CHECK_NO_GROWTH(free(filled(operator_new(size), size, 1)));
    CHECK_NO_GROWTH(sdallocx(filled(operator_new(size), size, 1), size, 0));
    CHECK_NO_GROWTH(operator_delete(filled(malloc(size), size, 1)));
    CHECK_NO_GROWTH(sized_delete(filled(mallocx(size, 0), size, 1), size));
}

/* A sized free with the wrong size class would hand out overlapping blocks later. */
static void sized_frees_of_tiny_blocks(void)
{
    static void *blocks[4000];
    for (size_t size = 1; size <= 40; size++) {
        for (size_t i = 0; i < COUNT(blocks); i++)
            blocks[i] = filled(i % 2 ? malloc(size) : mallocx(size, 0), size, i);
        for (size_t i = 0; i < COUNT(blocks); i++) {
            CHECK(holds(blocks[i], size, i));
            sdallocx(blocks[i], size, 0);
        }
    }
}

static void sizes_agree(void)
{
    for (size_t size = 1; size < 40 * MiB; size += 1 + size / 3) {
        void *plain = malloc(size), *extended = mallocx(size, ZERO);
        EQUAL(sallocx(plain, 0), malloc_usable_size(plain));
        EQUAL(sallocx(plain, 0), nallocx(size, 0));
        EQUAL(malloc_usable_size(extended), nallocx(size, 0));
        CHECK(holds(extended, nallocx(size, 0), 0));
        size_t grown = xallocx(plain, size, size, 0);
        EQUAL(malloc_usable_size(plain), grown);
        free(filled(plain, grown, 1));
        free(extended);
    }
}

static void blocks_resized_in_place_can_be_freed(void)
{
    for (int pass = 0; pass < 50; pass++) {
        void *block = malloc(MiB);
        BELOW(xallocx(block, 100 * KiB, 0, 0), MiB);
        void *neighbour = filled(malloc(500 * KiB), 500 * KiB, 1);
        free(filled(block, xallocx(block, 2 * MiB, 0, 0), 2));
        CHECK(holds(neighbour, 500 * KiB, 1));
        free(neighbour);
    }
}

static void statistics_see_malloc(void)
{
    size_t mib[4], length = COUNT(mib), before, after, size = sizeof after;
    uint64_t epoch = 1;
    OK(mallctl("epoch", NULL, NULL, &epoch, sizeof epoch));
    read_setting("stats.allocated", &before, sizeof before);
    void *block = malloc(64 * MiB);
    OK(mallctl("epoch", NULL, NULL, &epoch, sizeof epoch));
    OK(mallctlnametomib("stats.allocated", mib, &length));
    OK(mallctlbymib(mib, length, &after, &size, NULL, 0));
    BELOW(before + 63 * MiB, after);
    free(opaque(block));
}

static void append(void *total, const char *text)
{
    *(size_t *)total += strlen(text);
}

static void statistics_can_be_printed(void)
{
    size_t total = 0;
    malloc_stats_print(append, &total, "");
    BELOW(1000, total);
}

static void an_arena_of_its_own(void)
{
    unsigned arena;
    char command[64];
    read_setting("arenas.create", &arena, sizeof arena);
    int flags = (int)(arena + 1) << ARENA_SHIFT | NO_CACHE;
    CHECK_NO_GROWTH(free(filled(mallocx(size, flags), size, 1)));
    OK(mallctl("thread.tcache.flush", NULL, NULL, NULL, 0));

    /* A reset frees the arena's blocks without a call for each. */
    snprintf(command, sizeof command, "arena.%u.reset", arena);
    for (size_t size = 16; size < MiB; size *= 2) {
        for (int i = 0; i < 20; i++)
            filled(mallocx(size, flags), size, 1);
        OK(mallctl(command, NULL, NULL, NULL, 0));
        dallocx(mallocx(3 * size, flags), NO_CACHE);
    }
}

static void settings(void)
{
    ssize_t decay;
    unsigned arenas;
    size_t oversize;
    bool cache;
    read_setting("opt.dirty_decay_ms", &decay, sizeof decay);
    read_setting("opt.narenas", &arenas, sizeof arenas);
    read_setting("opt.oversize_threshold", &oversize, sizeof oversize);
    read_setting("opt.tcache", &cache, sizeof cache);
    use_the_heap();
    ssize_t effective_decay;
    read_setting("arena.0.dirty_decay_ms", &effective_decay, sizeof effective_decay);
    EQUAL(effective_decay, decay);
    printf("dirty_decay_ms:%zd,narenas:%u,oversize_threshold:%zu,tcache:%s\n", decay, arenas,
           oversize, cache ? "true" : "false");
}

// NOLINTEND(clang-analyzer-unix.Malloc)

SCENARIOS(SCENARIO(its_names_mix_with_malloc_and_free), SCENARIO(its_names_mix_with_new_and_delete),
          SCENARIO(sized_frees_of_tiny_blocks), SCENARIO(sizes_agree),
          SCENARIO(blocks_resized_in_place_can_be_freed), SCENARIO(statistics_see_malloc),
          SCENARIO(statistics_can_be_printed), SCENARIO(an_arena_of_its_own), SCENARIO(settings))
