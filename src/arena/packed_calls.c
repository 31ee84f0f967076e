/* A request and a free, over the spans, the pages and the trimming. */
#include "arena/packed_hit.h"

int mw_packed_alloc(struct mw_packed *arena, void *request, uint64_t size, uint64_t *address)
{
    if (mw_packed_hit(arena, size, address))
        return 0;
    mw_lock(&arena->lock);
    mw_packed_collect_locked(arena);
    int status = mw_packed_miss(arena, request, size, address);
    mw_unlock(&arena->lock);
    return status;
}

bool mw_packed_free(struct mw_packed *arena, uint64_t address, mw_settler *settle, void *argument)
{
    return mw_packed_free_with(arena, address, settle, argument);
}
