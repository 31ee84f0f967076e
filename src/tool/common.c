#include "tool/common.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "tool/escape.h"

static void *require(void *memory)
{
    if (memory)
        return memory;
    mw_complain("out of memory. Name fewer records at a time.");
    exit(MW_STATUS_NO_RESULT);
}

void *mw_new_array(size_t count, size_t item_size)
{
    return require(calloc(mw_max(count, 1), item_size));
}

char *mw_new_string(const char *string)
{
    return require(strdup(string));
}

void *mw_lengthen(void *items, size_t old_count, size_t item_size)
{
    /* Its capacity is a power of two. */
    if (!(old_count & (old_count - 1)))
        items = require(realloc(items, mw_max(2 * old_count, 1) * item_size));
    memset((char *)items + old_count * item_size, 0, item_size);
    return items;
}

void mw_sort(void *items, size_t count, size_t item_size, int (*order)(const void *, const void *))
{
    if (count)
        qsort(items, count, item_size, order);
}

void mw_complain(const char *format, ...)
{
    struct mw_text text = {0};
    va_list arguments;

    va_start(arguments, format);
    mw_text_add_list(&text, format, arguments);
    va_end(arguments);
    fputs("memweir: ", stderr);
    mw_put(stderr, MW_AS_LINE, text.chars);
    fputc('\n', stderr);
}

bool mw_is_help(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

void mw_refuse(const char *subcommand, const char *format, ...)
{
    struct mw_text text = {0};
    va_list arguments;

    va_start(arguments, format);
    mw_text_add_list(&text, format, arguments);
    va_end(arguments);
    mw_complain("%s. See memweir %s --help.", text.chars, subcommand);
    exit(MW_STATUS_USAGE);
}

bool mw_take_value(const char *subcommand, char ***argument, const char *flag, const char **value)
{
    const char *word = **argument;
    size_t length = strlen(flag);

    if (strncmp(word, flag, length) != 0 || (word[length] && word[length] != '='))
        return false;
    *value = word[length] ? word + length + 1 : *++*argument;
    if (!*value || !**value)
        mw_refuse(subcommand, "%s needs a value", flag);
    return true;
}

bool mw_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}
