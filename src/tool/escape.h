/* Names come from files and other processes. Whatever their bytes, they are written as text, and
 * the result is UTF-8. */
#pragma once

#include <stdio.h>

enum mw_medium {
    MW_AS_LINE,  /* for a terminal: control characters and stray bytes become \xNN */
    MW_AS_LINES, /* the same, but newlines stay */
    MW_AS_HTML,  /* a line, for an element or a quoted attribute */
    MW_AS_JSON,  /* between quotes; a stray byte becomes U+FFFD */
};

void mw_put(FILE *out, enum mw_medium medium, const char *string);
