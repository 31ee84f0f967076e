/* host_bad_free free|realloc KIND SIZE OFFSET: hands libhost_plugin.so a bad pointer, then checks
 * that the heap is sound. */
#include "host.h"
#include "host_plugin.h"

#include <semaphore.h>
#include <sys/mman.h>

// NOLINTBEGIN(clang-analyzer-unix.Malloc)

enum { MOST_BLOCKS = 3000 };

static size_t size, offset, block_count;
static char *stack_array;
/* Blocks that stay allocated. Each is filled with its index, unless it is NULL. */
static char *live[2 * MOST_BLOCKS];
static char *container;

static void allocate_live(size_t first, size_t end)
{
    for (size_t i = first; i < end; i++)
        live[i] = filled(malloc(size), size, i);
}

static void *release(size_t index)
{
    void *block = live[index], *copy = opaque(block);
    live[index] = NULL;
    free(block);
    return copy;
}

static void *static_data(void)
{
    static _Alignas(16) char array[64];
    return array + offset;
}

static void *literal(void)
{
    return "a string in read-only memory";
}

static void *stack(void)
{
    return stack_array + offset;
}

/* The page cannot be read, and neither can the one before it. */
static void *mapped(void)
{
    char *pages = mmap(NULL, 128 * KiB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED);
    return pages + 64 * KiB;
}

static void *unmapped(void)
{
    void *pages = mapped();
    OK(munmap(pages, 64 * KiB));
    return pages;
}

static void *address(void)
{
    return (void *)offset;
}

/* Only the top bits tell this from a live block. */
static void *tagged(void)
{
    return (void *)((uintptr_t)live[1] | (uintptr_t)1 << offset);
}

static void *interior(void)
{
    container = live[1];
    return container + offset;
}

static void *freed(void)
{
    return release(1);
}

static void *freed_and_overwritten(void)
{
    return memset(release(1), 0x5a, 16);
}

/* Enough frees follow to push the block out of any cache. Its neighbours stay. */
static void *freed_long_ago(void)
{
    void *block = release(1);
    for (size_t i = 3; i < block_count; i += 2)
        release(i);
    return block;
}

static void *freed_and_trimmed(void)
{
    void *block = live[block_count / 2];
    for (size_t i = 0; i < block_count; i++)
        release(i);
    malloc_trim(0);
    return block;
}

static void *freed_by_realloc(void)
{
    void *old = opaque(live[1]);
    live[1] = realloc(live[1], 64 * size + MiB);
    CHECK(live[1] != old);
    return old;
}

static sem_t released;

/* The thread stays, and so the block stays in its cache. */
static void *release_and_wait(void *unused)
{
    release(1);
    sem_post(&released);
    pause();
    return unused;
}

static void *freed_by_another_thread(void)
{
    void *block = live[1];
    OK(sem_init(&released, 0, 0));
    start_thread(release_and_wait, NULL);
    OK(sem_wait(&released));
    return block;
}

static int by_address(const void *left, const void *right)
{
    uintptr_t a = *(const uintptr_t *)left, b = *(const uintptr_t *)right;
    return (a > b) - (a < b);
}

static void check_heap(void)
{
    size_t count = 2 * block_count;
    for (size_t i = 0; i < count; i++) {
        if (!live[i])
            allocate_live(i, i + 1);
    }
    for (size_t i = 0; i < count; i++)
        CHECK(holds(live[i], size, i));
    qsort(live, count, sizeof *live, by_address);
    for (size_t i = 1; i < count; i++)
        CHECK(live[i - 1] + size <= live[i]);
    /* None of these may be taken for a bad free. */
    for (size_t i = 0; i < count; i++)
        free(live[i]);
}

static void resize(void *pointer)
{
    errno = 0;
    char *block = plugin_resize(pointer, 2 * size);
    if (!container) {
        CHECK(!block);
        EQUAL(errno, ENOMEM);
        return;
    }
    CHECK(block && (block + 2 * size <= container || block >= container + size));
    CHECK(holds(block, size - offset, 1));
    free(filled(block, 2 * size, 0xee));
}

static void from_two_sites(void)
{
    for (size_t i = 0; i < opaque_size(1000); i++) {
        plugin_release(live[0] + 1 + i % 8);
        free(opaque(static_data()));
    }
}

// clang-format off
#define KIND(function) {#function, function}
// clang-format on

static void *bad_pointer(const char *kind)
{
    static const struct {
        const char *name;
        void *(*make)(void);
    } kinds[] = {
        KIND(static_data),
        KIND(literal),
        KIND(stack),
        KIND(mapped),
        KIND(unmapped),
        KIND(address),
        KIND(tagged),
        KIND(interior),
        KIND(freed),
        KIND(freed_and_overwritten),
        KIND(freed_long_ago),
        KIND(freed_and_trimmed),
        KIND(freed_by_realloc),
        KIND(freed_by_another_thread),
    };
    for (size_t i = 0; i < COUNT(kinds); i++) {
        if (strcmp(kind, kinds[i].name) == 0)
            return kinds[i].make();
    }
    exit(2);
}

int main(int argc, char **argv)
{
    _Alignas(16) char array[64] = {0};
    EQUAL(argc, 5);
    stack_array = opaque(array);
    size = strtoul(argv[3], NULL, 0);
    offset = strtoul(argv[4], NULL, 0);
    block_count = 3 + 4 * MiB / size < MOST_BLOCKS ? 3 + 4 * MiB / size : MOST_BLOCKS;
    allocate_live(0, block_count);

    if (strcmp(argv[2], "two_sites") == 0) {
        from_two_sites();
    } else if (strcmp(argv[1], "realloc") == 0) {
        resize(bad_pointer(argv[2]));
    } else {
        void *pointer = bad_pointer(argv[2]);
        errno = EDOM;
        plugin_release(pointer);
        EQUAL(errno, EDOM);
    }
    check_heap();
    CHECK(holds(array, sizeof array, 0));
    puts("sound");
    return 0;
}

// NOLINTEND(clang-analyzer-unix.Malloc)
