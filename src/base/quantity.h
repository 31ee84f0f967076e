/* Sizes as people type them: 512M, 512MiB, 512mb, 1.5G, "2 GiB", 25%. Units are binary. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum mw_size_kind { MW_SIZE_UNSET, MW_SIZE_BYTES, MW_SIZE_SHARE };

struct mw_size {
    enum mw_size_kind kind;
    uint64_t amount; /* bytes, or millionths of the GPU */
};

bool mw_size_parse(const char *text, struct mw_size *size);

/* 0 if it is unset. */
uint64_t mw_size_bytes(struct mw_size size, uint64_t gpu_bytes);

/* 90, 90s, 500ms, 1.5min, 2h or 1d. */
bool mw_time_parse(const char *text, uint64_t *ms);

/* The position of `text` in a lower-case list such as "a|b|c", or -1. Case does not matter. */
int mw_choose(const char *choices, const char *text);
