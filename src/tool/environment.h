/* The environment that the command will start with. */
#pragma once

/* The exit status when memweir itself fails, as with env and timeout. */
enum { MW_STATUS_FAILED = 125 };

/* Like setenv and asprintf, but they end the launcher when memory runs out. */
void mw_export(const char *name, const char *value);
char *mw_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* dash drops variables whose names are not identifiers, such as exported bash functions. The
 * shell script runs the first of these in a child, and hands its output to the second. */
void mw_print_lost_environment(void);
void mw_restore_lost_environment(void);
