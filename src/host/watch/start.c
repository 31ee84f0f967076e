#include "host/watch/start.h"

#include "base/options.h"
#include "base/stack_room.h"
#include "host/check/corruption.h"
#include "host/watch/holders.h"
#include "host/watch/python_arenas.h"
#include "host/watch/refusal.h"
#include "host/watch/sampler.h"
#include "host/watch/spawn.h"
#include "journal/recorder.h"
#include "stack/place.h"

void mw_host_watch_start(void)
{
    mw_stack_room_start();
    mw_place_start();
    if (mw_config.guard)
        mw_corruption_start();
    if (mw_config.host_watch == MW_OFF)
        return;
    mw_spawn_start();
    mw_sampler_start();
    mw_refusal_start();
    mw_python_arenas_start();
    mw_recorder_before_writing = mw_own_holders_record;
}
