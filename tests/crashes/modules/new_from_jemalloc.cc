// Links to jemalloc ahead of libstdc++, so its operator new would be jemalloc's.
#include <malloc.h>

extern "C" int works()
{
    char *block = new char[100];
    bool is_mallocs = malloc_usable_size(block) >= 100;
    delete[] block;
    return is_mallocs;
}
