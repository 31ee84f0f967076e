#pragma once

/* Sets memweir up, once. It is the library's constructor, and -z initfirst puts it before all
 * others. But only one library can be first, and before glibc 2.34 that is libpthread. So it is
 * also called where another constructor may come earlier: to open a module or make a context. */
void mw_process_start(void);
