#pragma once

/* A handler may be their first caller, and could not look them up. */
void mw_find_signal_functions(void);
