/* The subcommands, and how they read their arguments. */
#pragma once

#include <stdbool.h>

#include "base/compiler.h"

/* Each takes the words after its name, and returns an exit status. */
int mw_report_command(char **arguments);
int mw_top_command(char **arguments);
int mw_doctor_command(char **arguments);
int mw_probe_command(char **arguments); /* what doctor runs under the preload */
#define MW_PROBE_COMMAND "--internal-probe"
int mw_watch_command(char **arguments); /* what the library starts near a limit */

bool mw_is_help(const char *word);

/* Ends the program over a mistake in the arguments of the subcommand. */
_Noreturn void mw_refuse(const char *subcommand, const char *format, ...) MW_PRINTF(2, 3);

/* Whether `**argument` is this flag. Its value follows "=", or is the next word, which it takes. */
bool mw_take_value(const char *subcommand, char ***argument, const char *flag, const char **value);

/* The path with its ~ expanded and without stray blanks, unless it exists as it was typed. */
char *mw_typed_path(char *word);
