/* The sites and strings of the process's own record, each kept once. Both only grow. */
#pragma once

#include "base/lock.h"
#include "record/record.h"

/* With their terminators. */
enum { MW_FILE_BYTES = 160, MW_FUNCTION_BYTES = 96 };

/* Held to add to either. Nothing is taken under it. */
extern MW_HIDDEN struct mw_lock mw_site_table_lock;

/* 0 if there is none. It needs no lock. */
uint32_t mw_site_find(uint64_t key);
uint32_t mw_site_count(const struct mw_record *record);

/* The next site, zeroed, or NULL if there is no room. It counts once it is published. */
struct mw_site *mw_site_draft(struct mw_record *record);
uint32_t mw_site_publish(struct mw_record *record, uint64_t key);

/* The text's offset, or 0 if there is no room. Text that is not `vital` leaves some. */
uint32_t mw_site_string(struct mw_record *record, const char *text, bool vital);

/* The same for an object's path, as the loader has it. A long one is stored whole, and the offset
 * is of its end. mw_site_whole_path() gives a name by which to open the file. */
uint32_t mw_site_path(struct mw_record *record, const char *path, bool vital);
const char *mw_site_whole_path(const struct mw_record *record, uint32_t offset);
