/* The corners of glibc's malloc. A scenario checks what glibc promises, and prints what glibc
 * merely does, for the test to compare. */
#include "host.h"

// NOLINTBEGIN(clang-analyzer-unix.Malloc,clang-analyzer-optin.portability.UnixAPI)

static void show(const char *call, size_t argument, void *block)
{
    printf("%s, n = %zu: %s\n", call, argument, block ? "a block" : strerror(errno));
    free(block);
}

#define SHOW(call, n) (errno = 0, show(#call, n, call))

static void every_size_is_aligned_to_16_bytes(void)
{
    for (size_t size = 0; size < 4 * MiB; size += size < 600 ? 1 : size / 7) {
        void *blocks[12];
        for (size_t i = 0; i < COUNT(blocks); i += 4) {
            blocks[i] = malloc(size);
            blocks[i + 1] = calloc(1, size);
            blocks[i + 2] = realloc(malloc(100), size ? size : 1);
            blocks[i + 3] = memalign(8, size);
        }
        for (size_t i = 0; i < COUNT(blocks); i++) {
            CHECK(blocks[i]);
            EQUAL((uintptr_t)opaque(blocks[i]) % 16, 0);
            CHECK(malloc_usable_size(blocks[i]) >= size);
            free(blocks[i]);
        }
    }
}

static void all_usable_bytes_can_be_used(void)
{
    EQUAL(malloc_usable_size(NULL), 0);
    for (size_t size = 1; size < MiB; size += 1 + size / 5) {
        void *blocks[8];
        for (int i = 0; i < 8; i++) {
            blocks[i] = malloc(size);
            filled(blocks[i], malloc_usable_size(blocks[i]), i);
        }
        for (int i = 0; i < 8; i++) {
            size_t usable = malloc_usable_size(blocks[i]);
            blocks[i] = realloc(blocks[i], 2 * usable);
            CHECK(holds(blocks[i], usable, i));
            free(blocks[i]);
        }
    }
}

static void calloc_clears_a_reused_block(void)
{
    for (size_t size = 1; size < 40 * MiB; size += 1 + size / 2) {
        free(filled(malloc(size), size, 0xff));
        void *block = calloc(size, 1);
        CHECK(holds(block, size, 0));
        free(block);
    }
}

static void success_leaves_errno_alone(void)
{
    for (size_t size = 1; size < 200 * MiB; size *= 3) {
        errno = EDOM;
        void *block = realloc(malloc(size), 2 * size);
        free(calloc(1, size));
        free(memalign(4096, size));
        free(block);
        free(NULL);
        EQUAL(errno, EDOM);
    }
}

static void zero_sizes(void)
{
    void *first = malloc(0), *second = malloc(0);
    CHECK(first && second && first != second);
    SHOW(realloc(first, 0), 0);
    SHOW(reallocarray(second, 0, 8), 0);
    SHOW(realloc(NULL, 0), 0);
    SHOW(calloc(0, 0), 0);
    SHOW(calloc(opaque_size(SIZE_MAX), 0), 0);
    SHOW(memalign(64, 0), 0);
    SHOW(aligned_alloc(64, 0), 0);
    SHOW(valloc(0), 0);
    SHOW(pvalloc(0), 0);
    CHECK_NO_GROWTH(CHECK(!realloc(filled(malloc(size), size, 1), 0)));
}

static void odd_alignments(void)
{
    static const size_t alignments[] = {0, 1, 2, 3, 4, 8, 12, 24, 48, 100, 4097, 3 * MiB, 64 * MiB};
    for (size_t i = 0; i < COUNT(alignments); i++) {
        size_t n = alignments[i], rounded = 16;
        while (rounded < n)
            rounded *= 2;
        void *block = memalign(n, 100);
        CHECK(block);
        EQUAL((uintptr_t)opaque(block) % rounded, 0);
        free(block);
        SHOW(aligned_alloc(n, 100), n);
        block = &n;
        int error = posix_memalign(&block, n, 100);
        printf("posix_memalign, n = %zu: %d\n", n, error);
        CHECK(error ? block == &n : (uintptr_t)block % rounded == 0);
        if (!error)
            free(block);
    }
    SHOW(memalign(opaque_size(SIZE_MAX), 1), 0);
    SHOW(memalign(opaque_size(SIZE_MAX / 2 + 1), 1), 0);
    SHOW(memalign(opaque_size((size_t)1 << 50), 1), 0);
}

static void page_functions(void)
{
    size_t page = sysconf(_SC_PAGESIZE);
    for (size_t size = 1; size < MiB; size *= 5) {
        void *aligned = valloc(size), *rounded = pvalloc(size);
        CHECK(aligned && rounded);
        EQUAL(((uintptr_t)aligned | (uintptr_t)rounded) % page, 0);
        CHECK(malloc_usable_size(rounded) >= (size + page - 1) / page * page);
        free(aligned);
        free(rounded);
    }
}

static void request(size_t n)
{
    SHOW(malloc(n), n);
    SHOW(memalign(4096, n), n);
    SHOW(aligned_alloc(64, n), n);
    SHOW(valloc(n), n);
    SHOW(pvalloc(n), n);
    SHOW(calloc(n, 1), n);
    SHOW(realloc(NULL, n), n);
    void *block = NULL;
    printf("posix_memalign: %d\n", posix_memalign(&block, 64, n));
    free(block);
    for (size_t size = 100; size < 20 * MiB; size *= 400) {
        block = filled(malloc(size), size, 7);
        errno = 0;
        void *grown = realloc(opaque(block), n);
        printf("realloc: %s\n", grown ? "a block" : strerror(errno));
        CHECK(holds(grown ? grown : block, size, 7));
        free(grown ? grown : block);
    }
}

static void sizes_that_overflow(void)
{
    request(opaque_size(SIZE_MAX));
    request(opaque_size(SIZE_MAX - 4096));
    request(opaque_size((size_t)PTRDIFF_MAX + 1));
    request(opaque_size(PTRDIFF_MAX));
    size_t n = opaque_size((size_t)1 << 32);
    SHOW(calloc(n, n), n);
    SHOW(calloc(n + 1, n), n);
    SHOW(reallocarray(NULL, n, n), n);
}

static size_t ram_and_swap(void)
{
    const char *path = "/proc/meminfo";
    return (proc_field(path, "MemTotal:") + proc_field(path, "SwapTotal:")) * KiB;
}

static void more_than_ram_and_swap(void)
{
    request(ram_and_swap() + GiB);
    request(ram_and_swap() + 500 * GiB);
    use_the_heap();
}

/* Sparse arrays rely on this. */
static void untouched_memory_is_not_resident(void)
{
    size_t before = resident();
    char *plain = malloc(GiB), *cleared = calloc(GiB, 1);
    CHECK(plain && cleared);
    for (size_t offset = 0; offset < GiB; offset += 256 * MiB)
        plain[offset] = cleared[offset] = 1;
    BELOW(resident(), before + 64 * MiB);
    free(opaque(plain));
    free(opaque(cleared));
}

static void *allocate_and_free_128_mib(void *block_size)
{
    size_t size = (size_t)block_size, count = 128 * MiB / size;
    void **blocks = malloc(count * sizeof *blocks);
    CHECK(blocks);
    for (size_t i = 0; i < count; i++)
        blocks[i] = filled(malloc(size), size, 1);
    /* The last block stays, so that shrinking the heap from its top is not enough. */
    for (size_t i = 0; i + 1 < count; i++)
        free(blocks[i]);
    free(blocks);
    return NULL;
}

static void malloc_trim_returns_memory(void)
{
    static const size_t sizes[] = {1000, 50000, 2 * MiB, 16 * MiB};
    for (size_t i = 0; i < 2 * COUNT(sizes); i++) {
        size_t size = sizes[i / 2], before = resident();
        if (i % 2)
            join_thread(start_thread(allocate_and_free_128_mib, (void *)size));
        else
            allocate_and_free_128_mib((void *)size);
        size_t untrimmed = resident();
        int released = malloc_trim(0);
        BELOW(resident(), before + size + 24 * MiB);
        CHECK(released == 1 || untrimmed < resident() + 24 * MiB);
    }
}

/* Found by name, because the headers have one only since glibc 2.33 and deprecate the other. */
static size_t bytes_in_use(bool wide)
{
    struct wide_info {
        size_t arena, ordblks, smblks, hblks, hblkhd, usmblks, fsmblks, uordblks, fordblks, keep;
    };
    struct wide_info (*get_wide)(void) = dlsym(RTLD_DEFAULT, "mallinfo2");
    if (wide && get_wide) {
        struct wide_info info = get_wide();
        CHECK(info.arena >= info.uordblks && info.arena >= info.fordblks);
        return info.uordblks + info.hblkhd;
    }
    struct mallinfo (*get)(void) = symbol(RTLD_DEFAULT, "mallinfo");
    struct mallinfo info = get();
    return (size_t)info.uordblks + info.hblkhd;
}

static void mallinfo_follows_allocations(void)
{
    static void *blocks[64 * MiB / 1024];
    for (int wide = 0; wide < 2; wide++) {
        for (size_t size = 1024; size <= 64 * MiB; size *= 16) {
            size_t before = bytes_in_use(wide), count = 64 * MiB / size;
            for (size_t i = 0; i < count; i++)
                blocks[i] = malloc(size);
            BELOW(before + 62 * MiB, bytes_in_use(wide));
            BELOW(bytes_in_use(wide), before + 82 * MiB);
            for (size_t i = 0; i < count; i++)
                free(blocks[i]);
            BELOW(bytes_in_use(wide), before + 8 * MiB);
        }
    }
}

static void mallopt_accepts_the_usual_settings(void)
{
    EQUAL(mallopt(M_ARENA_MAX, 2), 1);
    EQUAL(mallopt(M_MMAP_THRESHOLD, 1 << 20), 1);
    EQUAL(mallopt(M_TRIM_THRESHOLD, -1), 1);
    EQUAL(mallopt(M_TOP_PAD, 0), 1);
    EQUAL(mallopt(M_MMAP_MAX, 0), 1);
    use_the_heap();
}

static void reports(void)
{
    void *block = filled(malloc(48 * MiB), 48 * MiB, 1);
    malloc_stats();
    OK(malloc_info(0, stdout));
    CHECK(malloc_info(1, stdout) != 0);
    free(block);
}

// NOLINTEND(clang-analyzer-unix.Malloc,clang-analyzer-optin.portability.UnixAPI)

SCENARIOS(SCENARIO(every_size_is_aligned_to_16_bytes), SCENARIO(all_usable_bytes_can_be_used),
          SCENARIO(calloc_clears_a_reused_block), SCENARIO(success_leaves_errno_alone),
          SCENARIO(zero_sizes), SCENARIO(odd_alignments), SCENARIO(page_functions),
          SCENARIO(sizes_that_overflow), SCENARIO(more_than_ram_and_swap),
          SCENARIO(untouched_memory_is_not_resident), SCENARIO(malloc_trim_returns_memory),
          SCENARIO(mallinfo_follows_allocations), SCENARIO(mallopt_accepts_the_usual_settings),
          SCENARIO(reports))
