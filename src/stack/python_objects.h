/* An object that one of this thread's frames keeps alive, read in place without the GIL. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

const char *mw_python_type_name(uintptr_t object);

/* Whether its type, or a base of that, has this name. */
bool mw_python_is_a(uintptr_t object, const char *type_name);

/* Whether one of the first attributes in its __dict__ has this name and is False. Another thread
 * could be changing them, so ask only when the answer is worth that small risk. */
bool mw_python_attribute_is_false(uintptr_t object, const char *name);
