#include "host/check/bad_free.h"

#include <stdlib.h>
#include <string.h>

#include "base/message.h"
#include "base/objects.h"
#include "base/options.h"
#include "host/check/corruption.h"
#include "host/check/once.h"
#include "host/check/owner.h"
#include "journal/recorder.h"
#include "stack/hash.h"
#include "stack/place.h"

/* Adds what the pointer is, and returns the likely cause. */
static const char *describe(struct mw_text *text, const void *pointer)
{
    struct mw_stray stray = mw_locate_stray(pointer);

    switch (stray.place) {
    case MW_INSIDE_A_BLOCK:
        mw_text_add(text, "%zu bytes inside a block of %s", stray.offset, MW_SIZE(stray.size));
        return stray.offset == 8 || stray.offset == 16
                   ? "an array from new[] was released with plain delete, or the pointer was moved"
                   : "the pointer was moved after it was allocated";
    case MW_IN_FREE_MEMORY:
        mw_text_add(text, "already free");
        return "two owners release it, such as a shallow copy or a destructor that runs twice";
    case MW_IN_STATIC_DATA:
        mw_text_add(text, "static data, ");
        mw_describe_address(text, pointer);
        return "two libraries each have a copy of one runtime, or a constant was taken for a block";
    case MW_ON_THE_STACK:
        mw_text_add(text, "on the stack");
        return "a local variable was given to code that takes ownership";
    case MW_NOWHERE_KNOWN:
        break;
    }
    mw_text_add(text, "memory that no allocator owns");
    return "the pointer was never set, was overwritten, or is from mmap or another allocator";
}

void mw_report_bad_free(const char *call, const void *pointer, const void *caller)
{
    bool aborts = mw_config.bad_free == MW_BAD_FREE_ABORT;
    struct mw_place place;
    uint64_t key = mw_hash_word(mw_place_here(&place, 0), (uintptr_t)caller);
    bool speaks = aborts || (mw_config.bad_free == MW_BAD_FREE_WARN && mw_is_first_time(key));
    struct mw_text text = {0};

    if (!speaks && !mw_config.record)
        return;
    mw_text_add(&text, "bad %s: %p is ", call, pointer);
    size_t what = text.length;
    const char *cause = describe(&text, pointer);
    mw_recorder_note_bad_free(call, text.chars + what);
    if (!speaks)
        return;
    size_t call_site = text.length; /* the pointer differs from rank to rank */
    mw_text_add(&text, "\n  called by ");
    mw_describe_address(&text, caller);
    if (place.line)
        mw_text_add(&text, "\n  under Python line %s:%lu in %s", place.file, place.line,
                    place.function);
    struct mw_guarded block =
        mw_guard_holds(pointer) ? mw_guard_find(pointer) : (struct mw_guarded){0};
    if (block.state)
        mw_add_history(&text, &block);
    mw_text_add(&text, "\n  likely cause: %s\n  %s", cause,
                aborts ? "aborting, as --bad-free=abort asks"
                       : "the memory was left alone; this call site will not be reported again");
    mw_say_about(&text, text.chars + call_site);
    if (aborts)
        abort();
}
