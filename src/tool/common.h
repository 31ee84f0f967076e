/* What the subcommands share. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/compiler.h"

enum { MW_STATUS_NO_RESULT = 1, MW_STATUS_USAGE = 2 };

/* Each takes the words after its name, and returns an exit status. */
int mw_report_command(char **arguments);
int mw_top_command(char **arguments);
int mw_doctor_command(char **arguments);
int mw_probe_command(char **arguments); /* what doctor runs under the preload */
#define MW_PROBE_COMMAND "--internal-probe"

/* These end the program when there is no memory. The first gives zeroes. */
void *mw_new_array(size_t count, size_t item_size);
char *mw_new_string(const char *string);

/* For an array that starts as NULL and only grows this way. Returns it with a zeroed last item. */
void *mw_lengthen(void *items, size_t old_count, size_t item_size);
#define MW_APPEND(array, count) \
    ((array) = mw_lengthen(array, count, sizeof *(array)), &(array)[(count)++])

/* qsort, for an array that may be NULL when it is empty. */
void mw_sort(void *items, size_t count, size_t item_size, int (*order)(const void *, const void *));
#define MW_ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* One line on stderr, after "memweir: ". */
void mw_complain(const char *format, ...) MW_PRINTF(1, 2);

bool mw_is_help(const char *word);

/* Ends the program over a mistake in the arguments of the subcommand. */
_Noreturn void mw_refuse(const char *subcommand, const char *format, ...) MW_PRINTF(2, 3);

/* Whether `**argument` is this flag. Its value follows "=", or is the next word, which it takes. */
bool mw_take_value(const char *subcommand, char ***argument, const char *flag, const char **value);

bool mw_starts_with(const char *text, const char *prefix);

static inline const char *mw_plural(uint64_t count, const char *ending)
{
    return count == 1 ? "" : ending;
}
