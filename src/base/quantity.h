/* Values as people type them. Blanks around a value do not matter. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

enum mw_size_kind { MW_SIZE_UNSET, MW_SIZE_BYTES, MW_SIZE_SHARE };

struct mw_size {
    enum mw_size_kind kind;
    uint64_t amount; /* bytes, or millionths of the GPU */
};

/* True of NULL too. */
bool mw_is_blank(const char *text);

/* 512M, 512Mi, 512MiB, 512mb, 1.5G, "2 GiB" or 25%. Units are binary. */
bool mw_size_parse(const char *text, struct mw_size *size);

/* A bare number that is too small to be meant as bytes. */
bool mw_size_lacks_unit(const char *text);

/* Expands the ~ that a shell leaves alone after '='. False if that home folder is not known. */
bool mw_path_parse(const char *text, char path[PATH_MAX]);

/* 0 if it is unset. */
uint64_t mw_size_bytes(struct mw_size size, uint64_t gpu_bytes);

/* 90, 90s, 500ms, 1.5min, 2h or 1d. */
bool mw_time_parse(const char *text, uint64_t *ms);

/* The position of `text` in a lower-case list such as "a|b|c", or -1. Case does not matter. */
int mw_choose(const char *choices, const char *text);
