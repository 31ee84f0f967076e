/* Facts about a process, from /proc. Pid 0 is this one. Safe on a hook path. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The start of its file of that name, as a string, or a descriptor for it. */
void mw_read_process_file(uint64_t pid, const char *name, char *text, size_t capacity);
int mw_open_process_file(uint64_t pid, const char *name);

struct mw_mapping {
    uint64_t start, offset;
    char path[4096]; /* also the buffer for the search */
};

bool mw_find_mapping(uint64_t pid, uint64_t address, struct mw_mapping *found);
uint64_t mw_count_mappings(void);

/* When it started, in clock ticks since boot. 0 if there is no such process. */
uint64_t mw_start_ticks(uint64_t pid);

/* The state of its main thread, such as 'R' or 'Z'. 0 if there is no such process. */
char mw_process_state(uint64_t pid);

/* Where its first stack begins, which an exec changes. 0 as it dies. */
uint64_t mw_image_of(uint64_t pid);

uint64_t mw_parent_of(uint64_t pid);
uint64_t mw_group_of(uint64_t pid);

/* Whether it runs the same file as this process. */
bool mw_runs_our_program(uint64_t pid);

/* The variables that it started with, each terminated, and then an empty one. Nothing for another
 * user's process. `text` starts zeroed. */
void mw_read_environment(uint64_t pid, char *text, size_t capacity);

/* Its short name, or nothing. */
void mw_read_name(uint64_t pid, char *text, size_t capacity);

/* The start of its command line, with spaces between the words. */
void mw_read_command(uint64_t pid, char *text, size_t capacity);

/* Differs for each machine and each boot. */
void mw_read_boot_id(char *text, size_t capacity);
