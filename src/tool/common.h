/* What the whole tool shares: exit statuses, memory that cannot fail, and messages. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/compiler.h"

/* The last is for when memweir itself fails, as with env and timeout. */
enum { MW_STATUS_NO_RESULT = 1, MW_STATUS_USAGE = 2, MW_STATUS_FAILED = 125 };

/* These end the program when there is no memory. The first gives zeroes. */
void *mw_new_array(size_t count, size_t item_size);
char *mw_new_string(const char *string);
char *mw_format(const char *format, ...) MW_PRINTF(1, 2) __attribute__((returns_nonnull));
void mw_export(const char *name, const char *value);

/* Changes the status and the message with which they end it. */
void mw_on_no_memory(int status, const char *message);

/* For an array that starts as NULL and only grows this way. Returns it with a zeroed last item. */
void *mw_lengthen(void *items, size_t old_count, size_t item_size);
#define MW_APPEND(array, count) \
    ((array) = mw_lengthen(array, count, sizeof *(array)), &(array)[(count)++])

/* qsort, for an array that may be NULL when it is empty. */
void mw_sort(void *items, size_t count, size_t item_size, int (*order)(const void *, const void *));
#define MW_ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* An order for uint64_t and size_t. */
int mw_rising(const void *a, const void *b);

/* One line on stderr, after "memweir: ". Unlike mw_say(), it takes any bytes from a record,
 * and takes no account of ranks. */
void mw_complain(const char *format, ...) MW_PRINTF(1, 2);

bool mw_starts_with(const char *text, const char *prefix);

static inline const char *mw_plural(uint64_t count, const char *ending)
{
    return count == 1 ? "" : ending;
}
