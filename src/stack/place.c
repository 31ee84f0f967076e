#include "stack/place.h"

#include "stack/hash.h"
#include "stack/native.h"
#include "stack/python_roles.h"

void mw_place_start(void)
{
    mw_python_look();
    mw_native_start();
}

uint64_t mw_place_here(struct mw_place *place, uintptr_t address)
{
    struct mw_python_walk walk, own;
    int best = -1;

    *place = (struct mw_place){.address = address ? mw_native_past_runtimes(address) : 0};
    mw_python_begin(&walk, mw_python_thread());
    while (best < MW_USERS_OWN && mw_python_step(&walk)) {
        int rank = (int)mw_python_role(&walk).rank;
        own = rank > best ? walk : own;
        best = rank > best ? rank : best;
    }
    if (best < 0)
        return 0;
    place->line = mw_python_line(&own);
    mw_python_text(own.file, place->file, sizeof place->file);
    mw_python_text(own.function, place->function, sizeof place->function);
    return mw_hash_bytes(place->line, place->file, strlen(place->file)) | 1;
}
