/* The user's settings: flags, and the variables that they stand for. */
#pragma once

#include "base/options.h"

/* Exports the flag that starts at `argument`, and returns the argument after it. Ends the program
 * if the flag is unknown or its value is not valid. */
char **mw_take_setting(char **argument);

/* Each returns whether there is a mistake, and then adds a sentence that names it to `fault` and
 * one that mends it to `remedy`. The second needs mw_config_load(). */
bool mw_variable_is_bad(const struct mw_option *option, struct mw_text *fault,
                        struct mw_text *remedy);
bool mw_settings_conflict(struct mw_text *fault, struct mw_text *remedy);

/* Loads mw_config, or ends the program at the first mistake. */
void mw_require_valid_settings(void);
