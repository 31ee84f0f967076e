/* Why the host ran out of memory, in words. Nothing here allocates or takes a lock. */
#pragma once

#include "verdict/verdict.h"

enum { MW_SHOWN_HOST_HOLDERS = 3 };

enum mw_host_limit {
    MW_CGROUP,
    MW_MACHINE,
    MW_ADDRESS_LIMIT,
    MW_DATA_LIMIT,
    MW_SHARED_FOLDER,
    MW_MAPPING_LIMIT,
};

enum mw_host_event { MW_REFUSED_MEMORY, MW_KILLED, MW_ABOUT_TO_BE_KILLED };

/* Never stored. */
struct mw_host_failure {
    enum mw_host_event event;
    enum mw_host_limit limit_kind;
    uint64_t limit, used; /* bytes or mappings; the second is 0 if it is not known */
    char folder[128];

    struct mw_process process; /* its name, pid, rank and host */
    uint64_t ms, resident;
    uint64_t asked_since; /* it was seen with that much */

    /* The request that was refused. Before a kill, a huge block that was being filled, or 0. */
    uint64_t request;
    struct mw_named_place asker;

    /* The job's processes that show their boards, this one among them. */
    uint64_t process_count, resident_in_all;
    uint64_t copier_count, copied; /* forked ones, and what they have copied of their parents' */

    struct mw_host_holder holders[MW_SHOWN_HOST_HOLDERS];
};

void mw_add_host_verdict(struct mw_text *text, const struct mw_host_failure *failure);

/* "about 1.5 GiB from", and the place. */
void mw_add_host_holder(struct mw_text *text, const struct mw_host_holder *holder, uint64_t bytes);

/* "Python line job.py:7 in load, through decode (libcodec.so)", or "native code …". */
void mw_add_named_place(struct mw_text *text, const struct mw_named_place *place);

/* "decode (libcodec.so+0x11a9)". */
void mw_add_native_name(struct mw_text *text, const struct mw_native_name *native);
