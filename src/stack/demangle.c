/* The part of the Itanium C++ ABI's mangling that spells a function's qualified name. */
#include "stack/demangle.h"

#include <string.h>

struct reading {
    const char *at;
    char *name;
    size_t length, capacity;
};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool take(struct reading *reading, const char *prefix)
{
    bool is_there = strncmp(reading->at, prefix, strlen(prefix)) == 0;

    reading->at += is_there ? strlen(prefix) : 0;
    return is_there;
}

/* A length and that many characters. NULL if they are not there. */
static const char *take_identifier(struct reading *reading, size_t *length)
{
    enum { LONGEST = 4096 };

    for (*length = 0; is_digit(*reading->at) && *length < LONGEST; reading->at++)
        *length = *length * 10 + (size_t)(*reading->at - '0');
    if (!*length || strnlen(reading->at, *length) < *length)
        return NULL;
    reading->at += *length;
    return reading->at - *length;
}

static bool add(struct reading *reading, const char *prefix, const char *part, size_t length)
{
    if (!part || reading->length + strlen("::") + strlen(prefix) + length >= reading->capacity)
        return false;
    char *end =
        stpcpy(stpcpy(reading->name + reading->length, reading->length ? "::" : ""), prefix);
    end = mempcpy(end, part, length);
    *end = '\0';
    reading->length = (size_t)(end - reading->name);
    return true;
}

/* From after the I to after its E. It gives up at expressions and lambdas. */
static bool skip_template_arguments(struct reading *reading)
{
    size_t length;

    for (unsigned depth = 1; depth;) {
        if (is_digit(*reading->at)) {
            if (!take_identifier(reading, &length))
                return false;
            continue;
        }
        char c = *reading->at++, next = c ? *reading->at : '\0';
        if (!next || strchr("XZUDA", c))
            return false;
        if (c == 'S' && next >= 'a') {
            reading->at++;
        } else if (c == 'S' || c == 'T' || (c == 'L' && next >= 'a')) {
            const char *end = strchr(reading->at, c == 'L' ? 'E' : '_');
            if (!end)
                return false;
            reading->at = end + 1;
        } else if (c == 'L') {
            return false;
        } else {
            depth += (strchr("INJF", c) != NULL) - (c == 'E');
        }
    }
    return true;
}

bool mw_demangle(const char *symbol, char *name, size_t capacity)
{
    struct reading reading = {.at = symbol, .name = name, .capacity = capacity};
    const char *last = NULL;
    size_t length = 0, tag_length;

    name[0] = '\0';
    if (!take(&reading, "_Z"))
        return false;
    bool is_nested = take(&reading, "N"), is_good = true;
    reading.at += is_nested ? strspn(reading.at, "rVKRO") : 0;
    if (take(&reading, "St"))
        is_good = add(&reading, "std", "", 0);
    do {
        take(&reading, "L");
        if (is_digit(*reading.at)) {
            last = take_identifier(&reading, &length);
            bool is_anonymous = last && strncmp(last, "_GLOBAL__N", strlen("_GLOBAL__N")) == 0;
            is_good &= is_anonymous || add(&reading, "", last, length);
        } else if ((*reading.at == 'C' || *reading.at == 'D') && is_digit(reading.at[1])) {
            is_good &= add(&reading, *reading.at == 'D' ? "~" : "", last, length);
            reading.at += 2;
        } else if (take(&reading, "cl")) {
            is_good &= add(&reading, "operator()", "", 0);
        } else if (take(&reading, "B")) {
            is_good &= take_identifier(&reading, &tag_length) != NULL;
        } else {
            is_good &= take(&reading, "I") && skip_template_arguments(&reading);
        }
    } while (is_good && is_nested && *reading.at != 'E');
    return is_good && reading.length;
}
