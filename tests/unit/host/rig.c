#include "rig.h"

#include "host/heap/jemalloc.h"

atomic_size_t bytes_given_back, sum_of_numbers_given_back;

struct mw_cached block_numbered(size_t number)
{
    void *block = (void *)(FIRST_ADDRESS + number * SIZE);

    return (struct mw_cached){block, mw_mark_make(block)};
}

size_t number_of(const void *block)
{
    return ((uintptr_t)block - FIRST_ADDRESS) / SIZE;
}

void mw_je_sdallocx(void *block, size_t size, int flags)
{
    (void)flags;
    bytes_given_back += size;
    sum_of_numbers_given_back += number_of(block);
}
