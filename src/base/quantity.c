#include "base/quantity.h"

#include <string.h>

#define MILLION UINT64_C(1000000)

/* The locale must not matter, and libc's tables may not be set up yet. */
static bool is_word(const char *text, const char *word, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if ((text[i] >= 'A' && text[i] <= 'Z' ? text[i] + ('a' - 'A') : text[i]) != word[i])
            return false;
    return text[length] == '\0';
}

int mw_choose(const char *choices, const char *text)
{
    for (int position = 0;; position++) {
        size_t length = strcspn(choices, "|");
        if (is_word(text, choices, length))
            return position;
        if (!choices[length])
            return -1;
        choices += length + 1;
    }
}

struct number {
    uint64_t digits, divisor;
    const char *unit;
};

/* Digits with at most one point, and spaces around them. */
static bool read_number(const char *text, struct number *number)
{
    bool any = false, after_point = false;

    *number = (struct number){.divisor = 1};
    for (text += strspn(text, " "); (*text >= '0' && *text <= '9') || *text == '.'; text++) {
        if (*text == '.') {
            if (after_point)
                return false;
            after_point = true;
            continue;
        }
        any = true;
        if (after_point && number->divisor == 1000 * MILLION)
            continue;
        if (number->digits > (UINT64_MAX - 9) / 10)
            return false;
        number->digits = number->digits * 10 + (uint64_t)(*text - '0');
        number->divisor *= after_point ? 10 : 1;
    }
    number->unit = text + strspn(text, " ");
    return any;
}

static bool scale(struct number number, uint64_t factor, uint64_t *result)
{
    unsigned __int128 scaled = (unsigned __int128)number.digits * factor / number.divisor;

    *result = (uint64_t)scaled;
    return scaled <= INT64_MAX;
}

bool mw_size_parse(const char *text, struct mw_size *size)
{
    struct number number;

    if (!read_number(text, &number))
        return false;
    if (strcmp(number.unit, "%") == 0) {
        size->kind = MW_SIZE_SHARE;
        return scale(number, MILLION / 100, &size->amount) && size->amount <= MILLION;
    }
    int unit = mw_choose("|b|bytes|k|kb|kib|m|mb|mib|g|gb|gib|t|tb|tib", number.unit);
    size->kind = MW_SIZE_BYTES;
    /* "1.5" is surely a size whose unit was forgotten. */
    return unit >= 0 && (unit >= 3 || number.divisor == 1) &&
           scale(number, UINT64_C(1) << unit / 3 * 10, &size->amount);
}

bool mw_time_parse(const char *text, uint64_t *ms)
{
    static const struct {
        char names[32];
        uint64_t ms;
    } units[] = {{"ms", 1},
                 {"|s|sec|secs|second|seconds", 1000},
                 {"m|min|mins|minute|minutes", 60000},
                 {"h|hr|hour|hours", 3600000},
                 {"d|day|days", 86400000}};
    struct number number;

    for (size_t i = 0; i < sizeof units / sizeof *units && read_number(text, &number); i++)
        if (mw_choose(units[i].names, number.unit) >= 0)
            return scale(number, units[i].ms, ms);
    return false;
}

uint64_t mw_size_bytes(struct mw_size size, uint64_t gpu_bytes)
{
    if (size.kind == MW_SIZE_SHARE)
        return (uint64_t)((unsigned __int128)gpu_bytes * size.amount / MILLION);
    return size.kind == MW_SIZE_BYTES ? size.amount : 0;
}
