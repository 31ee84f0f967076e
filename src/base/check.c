#include "base/check.h"

#include <stdlib.h>

#include "base/message.h"

void mw_check_failed(const char *what, const char *file, int line)
{
    struct mw_text text = {0};

    mw_text_add(&text, "an internal check failed at %s:%d: %s. Please report this.", file, line,
                what);
    mw_say_always(&text);
    abort();
}
