#include "rig.h"

#include "host/heap/jemalloc.h"
#include "host/heap/upkeep.h"

atomic_bool mw_upkeep_wants_timer, mw_upkeep_has_timer, mw_program_has_threads;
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

void earn_room(unsigned aisle, unsigned size_class, size_t size, size_t count)
{
    /* A shelf without room reads and writes no block. */
    mw_depot_put(aisle, size_class, size, NULL, count);
    mw_depot_take(aisle, size_class, NULL, count, false);
}

void mw_je_sdallocx(void *block, size_t size, int flags)
{
    (void)flags;
    bytes_given_back += size;
    sum_of_numbers_given_back += number_of(block);
}
