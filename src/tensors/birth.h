/* What is known of a tensor as it is made. */
#pragma once

#include <stdbool.h>

#include "record/record.h"

enum mw_birthmark {
    MW_FROM_A_FILE = 1,
    MW_FOR_KV_CACHE = 2,
    MW_FOR_FOREACH = 4,   /* by an optimizer that works on all weights at once */
    MW_FOR_A_LIBRARY = 8, /* a workspace or a bucket, whose size no batch changes */
    MW_FOR_AUTOCAST = 16, /* a weight's copy in half precision, or something just as large */
};

struct mw_birth {
    enum mw_work work;
    unsigned marks;
    bool grad_is_on;
    uint32_t site;
    uint32_t caller;    /* the site outside the outermost module */
    uint32_t module;    /* the innermost one's type name, in the record's strings */
    uint64_t signature; /* in a forward pass: the module's instance, and the operator in it */
};
