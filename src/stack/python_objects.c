#include "stack/python_objects.h"

#include <string.h>

#include "stack/python.h"

/* Byte offsets that CPython 3.8 to 3.14 share. */
enum {
    OBJECT_TYPE = 8,
    OBJECT_LENGTH = 16,
    TYPE_NAME = 24,
    TYPE_BASIC_SIZE = 32,
    TYPE_FLAGS = 168,
    TYPE_DICT_OFFSET = 288,
    TYPE_MRO = 344,
    MANAGED_DICT_BEFORE = 24, /* since 3.11 */
};
enum { HAS_MANAGED_DICT = 1 << 4, FIRST_ATTRIBUTES = 8 };

static uintptr_t word_at(uintptr_t address)
{
    return *(const uintptr_t *)address;
}

const char *mw_python_type_name(uintptr_t object)
{
    return (const char *)word_at(word_at(object + OBJECT_TYPE) + TYPE_NAME);
}

bool mw_python_is_a(uintptr_t object, const char *type_name)
{
    uintptr_t bases = word_at(word_at(object + OBJECT_TYPE) + TYPE_MRO);

    if (!bases)
        return false;
    const uintptr_t *items =
        (const uintptr_t *)(bases + word_at(word_at(bases + OBJECT_TYPE) + TYPE_BASIC_SIZE));
    for (size_t i = 0; i < word_at(bases + OBJECT_LENGTH); i++)
        if (strcmp((const char *)word_at(items[i] + TYPE_NAME), type_name) == 0)
            return true;
    return false;
}

/* 0 if the object has not made one. In 3.12 an odd word stands for values without a dictionary. */
static uintptr_t dict_of(const struct mw_python_api *api, uintptr_t object)
{
    uintptr_t type = word_at(object + OBJECT_TYPE), dict = 0;
    intptr_t offset = (intptr_t)word_at(type + TYPE_DICT_OFFSET);

    if (api->minor >= 11 && word_at(type + TYPE_FLAGS) & HAS_MANAGED_DICT)
        dict = word_at(object - MANAGED_DICT_BEFORE);
    else if (offset > 0)
        dict = word_at(object + (uintptr_t)offset);
    return dict && dict % 2 == 0 && word_at(dict + OBJECT_TYPE) == api->dict_type ? dict : 0;
}

bool mw_python_attribute_is_false(uintptr_t object, const char *name)
{
    const struct mw_python_api *api = mw_python_api();
    uintptr_t dict = api->dict_next ? dict_of(api, object) : 0, key, value;

    /* PyDict_Next only reads, and counts no reference. */
    for (ptrdiff_t at = 0;
         dict && at < FIRST_ATTRIBUTES && api->dict_next(dict, &at, &key, &value);)
        if (value == api->false_object && mw_python_str_is(key, name))
            return true;
    return false;
}
