/* The `packed` arena: blocks are cut from one range of addresses, and pages of memory are mapped
 * under them on demand. Thread-safe. Its lock is never held across an upstream call. */
#pragma once

#include "arena/arena.h"

/* What has become of the work that may still use a freed block. */
enum mw_settlement {
    MW_SETTLED,  /* it is done */
    MW_ORDERED,  /* all later work follows it: the block may be reused, but not unmapped */
    MW_DEFERRED, /* unknown, so the block is set aside until some later wait */
    MW_REFUSED,  /* the free fails, and the block stays the program's */
};

/* Counts are in pages. Those that return int give 0 or an error code, which the arena passes on. */
struct mw_page_source {
    int (*take)(void *owner, void *request, uint64_t *handles, size_t count); /* all or none */
    void (*give)(void *owner, const uint64_t *handles, size_t count);
    int (*map)(void *owner, uint64_t address, const uint64_t *handles, size_t count); /* likewise */
    bool (*unmap)(void *owner, uint64_t address);                                     /* one page */
    /* Waits for all work. MW_DEFERRED if that must not be done just now. */
    enum mw_settlement (*wait)(void *owner);
    /* Waits for the work of every free so far that was MW_ORDERED. */
    bool (*finish_ordered)(void *owner);
    /* As in struct mw_upstream. */
    bool (*begin_quiet)(void *owner);
    void (*end_quiet)(void *owner);
    uint64_t (*lacks_headroom)(void *owner);
    /* The bytes that would stay in the process even if the arena gave them up. */
    uint64_t (*reserved)(void *owner);
    uint64_t (*milliseconds)(void);
    int out_of_memory;
};

/* In place of an upstream's code: no stretch of addresses is long enough. */
enum { MW_NO_ADDRESSES = -1 };

struct mw_packed;

/* `page_size` is a power of two, and `start` a multiple of it. `size` is eight pages or more.
 * Returns NULL if there is no memory for the bookkeeping. */
struct mw_packed *mw_packed_create(const struct mw_page_source *source, void *owner, uint64_t start,
                                   uint64_t size, uint64_t page_size);
void mw_packed_destroy(struct mw_packed *arena);

/* Replaces the learning cache by a fixed limit on idle memory. */
void mw_packed_set_cache_limit(struct mw_packed *arena, uint64_t limit);

/* Whether the address is in the arena's range. Takes no lock. */
bool mw_packed_covers(const struct mw_packed *arena, uint64_t address);

/* For 1 <= size <= MW_LARGEST_BLOCK. Out of memory, it moves its own idle pages. */
int mw_packed_alloc(struct mw_packed *arena, void *request, uint64_t size, uint64_t *address);

/* False if no live block starts there. Otherwise settle(argument) has decided the block's fate. */
typedef enum mw_settlement mw_settler(void *argument);
bool mw_packed_free(struct mw_packed *arena, uint64_t address, mw_settler *settle, void *argument);

/* Whether a settler or the source's wait is running. A later one sees what the caller has stored.
 */
bool mw_packed_is_settling(struct mw_packed *arena);

/* Takes back deferred blocks, if there is no work to wait for. */
void mw_packed_collect(struct mw_packed *arena);

/* The live block that holds an address. No two blocks ever have the same serial. */
struct mw_placement {
    uint64_t start, requested, serial;
};
bool mw_packed_find(struct mw_packed *arena, uint64_t address, struct mw_placement *found);

/* Calls `visit` on each run of mapped pages, without the lock. None comes or goes meanwhile. Stops
 * at the first result other than 0, and returns it. */
int mw_packed_each_run(struct mw_packed *arena, int (*visit)(void *, uint64_t, size_t));

/* Gives up idle pages, about `bytes` of them, and returns how much that was. It may wait. */
uint64_t mw_packed_release(struct mw_packed *arena, uint64_t bytes);

/* Returns once pages that are being mapped or unmapped have been. */
void mw_packed_await_paging(struct mw_packed *arena);

/* Drops all blocks and gives up all pages. No work may be pending. */
void mw_packed_wipe(struct mw_packed *arena);

/* These are like their namesakes in arena.h. */
bool mw_packed_label(struct mw_packed *arena, uint64_t address, uint16_t label);
void mw_packed_each(struct mw_packed *arena, mw_block_visitor *visit, void *data);
void mw_packed_expire(struct mw_packed *arena);
struct mw_arena_stats mw_packed_stats(struct mw_packed *arena);
const char *mw_packed_verify(struct mw_packed *arena);
