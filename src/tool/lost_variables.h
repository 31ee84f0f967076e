/* dash drops variables whose names are not identifiers, such as exported bash functions.
 * scripts/memweir runs the first of these in a child, and hands its output to the second. */
#pragma once

void mw_print_lost_environment(void);
void mw_restore_lost_environment(void);
