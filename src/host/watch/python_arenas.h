/* CPython takes the memory for its small objects with mmap. Each such arena is charged to the line
 * that needed it. */
#pragma once

/* Before Python starts. */
void mw_python_arenas_start(void);
