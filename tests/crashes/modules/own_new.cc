// Replaces operator new with one whose blocks free() would refuse, and lets the runtime use it.
#include <cstdlib>
#include <string>

static int allocations;

void *operator new(std::size_t size)
{
    allocations++;
    return static_cast<char *>(std::malloc(size + 16)) + 16;
}

__attribute__((noinline)) void operator delete(void *block) noexcept
{
    if (block)
        std::free(static_cast<char *>(block) - 16);
}

void operator delete(void *block, std::size_t) noexcept
{
    operator delete(block);
}

extern "C" int works()
{
    int before = allocations;
    std::string text;
    text.reserve(100);
    return allocations == before + 1;
}
