/* What a Python frame is, judged by the names of its file and function. */
#pragma once

#include "stack/python.h"

/* The innermost frame of the highest rank is the one to show. */
enum mw_python_rank { MW_PLUMBING, MW_LIBRARY, MW_USERS_OWN };

/* Beside those of enum mw_site_trait, and never stored. */
enum {
    MW_STARTS_BACKWARD = 1 << 8,
    MW_IN_CLOSURE = 1 << 9,
    MW_READS_A_FILE = 1 << 10, /* of tensors, which may or may not become the weights */
    MW_IN_CONSTRUCTOR = 1 << 11,
    MW_IN_KV_CACHE = 1 << 12,
    MW_IN_FOREACH = 1 << 13,
    MW_IN_DDP = 1 << 14,
};

struct mw_python_role {
    enum mw_python_rank rank;
    uint32_t traits;
};

struct mw_python_role mw_python_role(const struct mw_python_walk *walk);
