// C++ new and delete. With OWN_OPERATORS, this file replaces the two basic ones, and every other
// form must end in them. Built as a library, it is a plugin whose entry point is main.
#include "host.h"

#include <new>
#include <string>
#include <vector>

#ifdef OWN_OPERATORS
static long news, deletes;

void *operator new(size_t size)
{
    void *block = malloc(size);
    for (; !block; block = malloc(size)) {
        if (!std::get_new_handler())
            throw std::bad_alloc();
        std::get_new_handler()();
    }
    news++;
    return block;
}

void operator delete(void *block) noexcept
{
    deletes++;
    free(block);
}
#else
static long news, deletes;
#endif

static const std::align_val_t wide{256};

static void *usable(void *block, size_t size, size_t alignment)
{
    EQUAL((uintptr_t)opaque(block) % alignment, 0);
    CHECK(malloc_usable_size(block) >= size);
    return filled(block, size, 1);
}

static void every_form_shares_the_heap_of_malloc()
{
    using std::nothrow;
    CHECK_NO_GROWTH(operator delete(usable(operator new(size), size, 16)));
    CHECK_NO_GROWTH(operator delete(usable(operator new(size), size, 16), size));
    CHECK_NO_GROWTH(operator delete(usable(operator new(size, nothrow), size, 16), nothrow));
    CHECK_NO_GROWTH(operator delete[](usable(operator new[](size), size, 16)));
    CHECK_NO_GROWTH(operator delete[](usable(operator new[](size), size, 16), size));
    CHECK_NO_GROWTH(operator delete[](usable(operator new[](size, nothrow), size, 16), nothrow));
    CHECK_NO_GROWTH(operator delete(usable(operator new(size, wide), size, 256), wide));
    CHECK_NO_GROWTH(operator delete(usable(operator new(size, wide), size, 256), size, wide));
    CHECK_NO_GROWTH(operator delete[](usable(operator new[](size, wide), size, 256), wide));
    CHECK_NO_GROWTH(operator delete[](usable(operator new[](size, wide), size, 256), size, wide));
    CHECK_NO_GROWTH(operator delete(operator new(size, wide, nothrow), wide, nothrow));
    CHECK_NO_GROWTH(operator delete[](operator new[](size, wide, nothrow), wide, nothrow));
}

// These are undefined in C++, but work with glibc, and so programs contain them.
static void mismatched_forms_work_as_with_glibc()
{
    CHECK_NO_GROWTH(free(usable(operator new(size), size, 16)));
    CHECK_NO_GROWTH(free(usable(operator new[](size, wide), size, 256)));
    CHECK_NO_GROWTH(operator delete(usable(malloc(size), size, 16)));
    CHECK_NO_GROWTH(operator delete(usable(operator new[](size), size, 16), 1));
    CHECK_NO_GROWTH(operator delete(usable(operator new(size), size, 16), 4 * size));
    use_the_heap();
}

template <typename Function> static bool throws_bad_alloc(Function allocate)
{
    try {
        opaque(allocate());
    } catch (const std::bad_alloc &) {
        return true;
    }
    return false;
}

static void failure_throws_or_gives_null()
{
    size_t size = opaque_size((size_t)1 << 60);
    CHECK(throws_bad_alloc([=] { return operator new(size); }));
    CHECK(throws_bad_alloc([=] { return operator new[](size); }));
    CHECK(throws_bad_alloc([=] { return operator new(size, wide); }));
    CHECK(throws_bad_alloc([=] { return operator new[](size, wide); }));
    CHECK(!opaque(operator new(size, std::nothrow)));
    CHECK(!opaque(operator new[](size, std::nothrow)));
    CHECK(!opaque(operator new(size, wide, std::nothrow)));
    CHECK(!opaque(operator new[](size, wide, std::nothrow)));
}

static void the_new_handler_runs_until_it_gives_up()
{
    static int calls;
    size_t size = opaque_size((size_t)1 << 60);
    std::set_new_handler([] {
        if (++calls == 3)
            std::set_new_handler(nullptr);
    });
    CHECK(throws_bad_alloc([=] { return operator new(size); }));
    EQUAL(calls, 3);
    std::set_new_handler([] { throw std::bad_alloc(); });
    CHECK(!opaque(operator new(size, std::nothrow)));
}

static void count_calls_of_own_operators()
{
    news = deletes = 0;
    operator delete(opaque(operator new(10)));
    operator delete(opaque(operator new(10)), 10);
    operator delete[](opaque(operator new[](10)));
    operator delete[](opaque(operator new[](10)), 10);
    operator delete(opaque(operator new(10, std::nothrow)), std::nothrow);
    operator delete[](opaque(operator new[](10, std::nothrow)), std::nothrow);
    std::vector<std::string>(5, std::string(100, 'x')).clear();
    printf("%ld %ld\n", news, deletes);
}

SCENARIOS(SCENARIO(every_form_shares_the_heap_of_malloc),
          SCENARIO(mismatched_forms_work_as_with_glibc), SCENARIO(failure_throws_or_gives_null),
          SCENARIO(the_new_handler_runs_until_it_gives_up), SCENARIO(count_calls_of_own_operators))
