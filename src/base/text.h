/* Formatting without stdio, which allocates and takes locks. */
#pragma once

#include <stdarg.h>
#include <stddef.h>

#include "base/compiler.h"

/* Always terminated. What does not fit is cut off. */
struct mw_text {
    size_t length;
    char chars[4096];
};

/* Knows %s, %d, %u, %x, the same with l or z, %p and %%. In a %s, control characters come out as
 * \xNN, so that a file name cannot drive the terminal. */
void mw_text_add(struct mw_text *text, const char *format, ...) MW_PRINTF(2, 3);
void mw_text_add_list(struct mw_text *text, const char *format, va_list arguments);

/* Copies as much as fits, and terminates it. */
void mw_copy_text(char *to, size_t capacity, const char *from);

/* The decimal number after any blanks, or 0. */
uint64_t mw_number_at(const char *at);

struct mw_size_text {
    char chars[24];
};

struct mw_size_text mw_size_text(uint64_t bytes);

/* "512 B", "18.0 MiB". Valid until the end of the statement. */
#define MW_SIZE(bytes) (mw_size_text(bytes).chars)
