#pragma once

/* Looking them up later would take the loader's lock. */
void mw_find_mapping_functions(void);
