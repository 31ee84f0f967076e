#include "record/codec.h"

#include <stdbool.h>
#include <string.h>

#include "base/compiler.h"
#include "base/fnv.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "records are little-endian");

static const char magic[12] = "memweir rec\n";

enum tag { END, PROCESS, DEVICES, FAILURES, STRINGS, SITES, HOLDERS, BAD_FREES, HOST, TIMELINE };
enum { TENSOR_HOLDERS = TIMELINE + 1, TENSOR_TIMELINE, HOST_HOLDERS };

struct heading {
    uint32_t tag, key, item_size, count;
    uint64_t checksum;
};

/* Where a section lives in a record. */
struct place {
    const void *items;
    size_t item_size;
    uint32_t capacity;
    const uint32_t *count; /* NULL if it is always full */
};

#define PLACE(array, count) ((struct place){(array), sizeof *(array), MW_COUNT(array), &(count)})

static struct place place_of(const struct mw_record *record, uint32_t tag, uint32_t key)
{
    switch (tag) {
    case PROCESS:
        return (struct place){&record->process, sizeof record->process, 1, NULL};
    case DEVICES:
        return PLACE(record->devices, record->device_count);
    case FAILURES:
        return PLACE(record->failures, record->failure_count);
    case STRINGS:
        return PLACE(record->strings, record->string_bytes);
    case SITES:
        return PLACE(record->sites, record->site_count);
    case HOLDERS:
        return PLACE(record->holders, record->holder_count);
    case BAD_FREES:
        return PLACE(record->bad_frees, record->bad_free_count);
    case HOST:
        return PLACE(record->host_timeline.samples, record->host_timeline.count);
    case TIMELINE:
        if (key < MW_MOST_DEVICES)
            return PLACE(record->timelines[key].samples, record->timelines[key].count);
        break;
    case TENSOR_HOLDERS:
        return PLACE(record->tensor_holders, record->tensor_holder_count);
    case HOST_HOLDERS:
        return PLACE(record->host_holders, record->host_holder_count);
    case TENSOR_TIMELINE:
        if (key < MW_MOST_DEVICES)
            return PLACE(record->tensor_timelines[key].samples,
                         record->tensor_timelines[key].count);
        break;
    default:
        break;
    }
    return (struct place){0};
}

uint64_t mw_record_checksum(const void *heading, const void *items, size_t length)
{
    uint64_t hash = mw_fnv(MW_FNV_START, heading, offsetof(struct heading, checksum));

    return mw_fnv(hash, items, length);
}

static char *encode_section(const struct mw_record *record, uint32_t tag, uint32_t key, char *out)
{
    struct place place = place_of(record, tag, key);
    uint32_t count = place.count ? __atomic_load_n(place.count, __ATOMIC_ACQUIRE) : place.capacity;
    struct heading heading = {tag, key, (uint32_t)place.item_size, count, 0};
    size_t length = place.item_size * count;
    char *items = out + sizeof heading;

    if (length)
        memcpy(items, place.items, length);
    heading.checksum = mw_record_checksum(&heading, items, length);
    memcpy(out, &heading, sizeof heading);
    return items + length;
}

size_t mw_record_encode(const struct mw_record *record, enum mw_extent extent, void *bytes)
{
    bool whole = extent == MW_WHOLE_RECORD;
    char *out = bytes;

    out = mempcpy(out, magic, sizeof magic);
    out = mempcpy(out, &(uint32_t){MW_RECORD_VERSION}, sizeof(uint32_t));
    for (uint32_t tag = PROCESS; tag <= (whole ? HOST : DEVICES); tag++)
        out = encode_section(record, tag, 0, out);
    for (uint32_t i = 0; whole && i < record->device_count; i++) {
        out = encode_section(record, TIMELINE, i, out);
        out = encode_section(record, TENSOR_TIMELINE, i, out);
    }
    if (whole) {
        out = encode_section(record, TENSOR_HOLDERS, 0, out);
        out = encode_section(record, HOST_HOLDERS, 0, out);
    }
    return encode_section(record, END, 0, out) - (char *)bytes;
}

/* Another release's items may be longer or shorter than ours. */
static void decode_section(const struct heading *heading, const char *items,
                           struct mw_record *record)
{
    struct place place = place_of(record, heading->tag, heading->key);
    uint32_t count = heading->item_size ? (uint32_t)mw_min(heading->count, place.capacity) : 0;

    for (size_t i = 0; i < count; i++)
        memcpy((char *)place.items + i * place.item_size, items + i * heading->item_size,
               mw_min(heading->item_size, place.item_size));
    if (place.count)
        *(uint32_t *)place.count = count;
}

#define TERMINATE(array) ((array)[sizeof(array) - 1] = '\0')
#define KEEP_BELOW(index, count) ((index) = (index) < (count) ? (index) : 0)

static void mend_site(const struct mw_record *record, struct mw_site *site)
{
    site->frame_count = (uint32_t)mw_min(site->frame_count, MW_MOST_FRAMES);
    KEEP_BELOW(site->own_frame, site->frame_count);
    for (uint32_t i = 0; i < MW_MOST_FRAMES; i++) {
        KEEP_BELOW(site->frames[i].file, record->string_bytes);
        KEEP_BELOW(site->frames[i].function, record->string_bytes);
    }
}

static void mend_failure(const struct mw_record *record, struct mw_failure *failure)
{
    struct mw_tensor_facts *tensors = &failure->tensors;
    uint64_t *sites[] = {&failure->site,       &failure->growth_site, &failure->graphs.site,
                         &failure->hoard.site, &tensors->caller,      &tensors->leftover.site,
                         &tensors->stale.site, &tensors->loaded.site, &tensors->cache.site};

    TERMINATE(failure->call);
    for (size_t i = 0; i < MW_COUNT(sites); i++)
        KEEP_BELOW(*sites[i], record->site_count);
    KEEP_BELOW(failure->cause, MW_CAUSE_COUNT);
    KEEP_BELOW(failure->second_cause, MW_CAUSE_COUNT);
    for (int i = 0; i < MW_TOP_HOLDERS; i++) {
        KEEP_BELOW(failure->holders[i].site, record->site_count);
        KEEP_BELOW(tensors->holders[i].site, record->site_count);
        KEEP_BELOW(tensors->holders[i].module, record->string_bytes);
    }
    for (int i = 0; i < MW_TOP_NEIGHBOURS; i++)
        TERMINATE(failure->neighbours[i].name);
}

static void mend(struct mw_record *record)
{
    TERMINATE(record->process.host);
    TERMINATE(record->process.boot_id);
    TERMINATE(record->process.version);
    TERMINATE(record->process.name);
    TERMINATE(record->process.command);
    if (record->string_bytes)
        record->strings[record->string_bytes - 1] = '\0';
    for (uint32_t i = 0; i < record->device_count; i++) {
        TERMINATE(record->devices[i].name);
        TERMINATE(record->devices[i].uuid);
    }
    /* Site 0 may be read even where there are none. */
    for (uint32_t i = 0; i < mw_max(record->site_count, 1); i++)
        mend_site(record, &record->sites[i]);
    for (uint32_t i = 0; i < record->failure_count; i++)
        mend_failure(record, &record->failures[i]);
    for (uint32_t i = 0; i < record->holder_count; i++)
        KEEP_BELOW(record->holders[i].site, record->site_count);
    for (uint32_t i = 0; i < record->tensor_holder_count; i++) {
        KEEP_BELOW(record->tensor_holders[i].site, record->site_count);
        KEEP_BELOW(record->tensor_holders[i].module, record->string_bytes);
    }
    for (uint32_t i = 0; i < record->host_holder_count; i++) {
        struct mw_named_place *place = &record->host_holders[i].place;
        TERMINATE(place->file);
        TERMINATE(place->function);
        TERMINATE(place->native.object);
        TERMINATE(place->native.function);
    }
    for (uint32_t i = 0; i < record->bad_free_count; i++) {
        KEEP_BELOW(record->bad_frees[i].site, record->site_count);
        TERMINATE(record->bad_frees[i].call);
        TERMINATE(record->bad_frees[i].what);
    }
}

static enum mw_decoding decode_sections(const char *at, const char *end, struct mw_record *record)
{
    bool has_process = false, damaged = false, ended = false;
    struct heading heading;

    while (!ended && (size_t)(end - at) >= sizeof heading) {
        memcpy(&heading, at, sizeof heading);
        at += sizeof heading;
        uint64_t length = (uint64_t)heading.item_size * heading.count;
        if (length > (size_t)(end - at))
            break;
        if (heading.checksum == mw_record_checksum(&heading, at, length)) {
            decode_section(&heading, at, record);
            has_process |= heading.tag == PROCESS && length;
            ended = heading.tag == END;
        } else {
            damaged = true;
        }
        at += length;
    }
    mend(record);
    if (!has_process)
        return MW_RECORD_RUINED;
    if (damaged)
        return MW_DECODED_DAMAGED;
    return ended ? MW_DECODED : MW_DECODED_TRUNCATED;
}

enum mw_decoding mw_record_decode(const void *bytes, size_t length, struct mw_record *record)
{
    const char *start = bytes;
    uint32_t version;

    if (!length)
        return MW_RECORD_EMPTY;
    if (memcmp(start, magic, mw_min(length, sizeof magic)) != 0)
        return MW_NOT_A_RECORD;
    if (length < sizeof magic + sizeof version)
        return MW_RECORD_RUINED;
    memcpy(&version, start + sizeof magic, sizeof version);
    if (version != MW_RECORD_VERSION)
        return version ? MW_RECORD_TOO_NEW : MW_NOT_A_RECORD;
    return decode_sections(start + sizeof magic + sizeof version, start + length, record);
}
