/* A record as bytes: a header, then sections that each carry their own checksum. */
#pragma once

#include <stddef.h>

#include "record/record.h"

#define MW_RECORD_SUFFIX ".mwr"

/* A process that uses a GPU keeps its summary in an open memory file of this name. */
#define MW_LIVE_NAME "memweir-live"

enum {
    MW_RECORD_VERSION = 1,
    MW_LARGEST_ENCODING = sizeof(struct mw_record) + 4096,
    MW_LARGEST_SUMMARY = 8192,
};

_Static_assert(sizeof(struct mw_process) + MW_MOST_DEVICES * sizeof(struct mw_device) + 128 <=
                   MW_LARGEST_SUMMARY,
               "a summary fits its file");

enum mw_extent { MW_WHOLE_RECORD, MW_SUMMARY /* the process and its devices */ };

/* `bytes` has room for the largest of that extent. Returns the length. */
size_t mw_record_encode(const struct mw_record *record, enum mw_extent extent, void *bytes);

enum mw_decoding {
    MW_DECODED,
    MW_DECODED_TRUNCATED, /* these two leave the sections that were whole */
    MW_DECODED_DAMAGED,
    MW_RECORD_EMPTY,
    MW_NOT_A_RECORD,
    MW_RECORD_TOO_NEW,
    MW_RECORD_RUINED, /* not even the process's section is whole */
};

/* `record` starts zeroed, and only what is needed of it is touched. Whatever the bytes, its counts,
 * sites and string offsets end up in range, and its strings terminated. Other numbers and the
 * strings' contents are as stored. */
enum mw_decoding mw_record_decode(const void *bytes, size_t length, struct mw_record *record);

/* Of a section: its first 16 bytes, then its items. */
uint64_t mw_record_checksum(const void *heading, const void *items, size_t length);
