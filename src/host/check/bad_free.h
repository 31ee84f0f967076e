#pragma once

/* Does what --bad-free asks for. `call` is "free" or "realloc". */
void mw_report_bad_free(const char *call, const void *pointer, const void *caller);
