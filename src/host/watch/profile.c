#include "host/watch/profile.h"

#include <pthread.h>
#include <string.h>

#include "base/lock.h"
#include "base/system.h"
#include "base/table.h"
#include "stack/hash.h"
#include "stack/place.h"

enum { MOST_SAMPLES = 1 << 16, NOT_BIG = MW_BOARD_BIG_BLOCKS };
#define SMALLEST_BIG (16 * MW_MIB)

struct sample {
    struct mw_table_node node; /* keyed by its address */
    uint64_t weight;
    uint32_t blocks;
    uint16_t site;
    uint8_t bucket, big;
};

struct named_site {
    struct mw_table_node node; /* keyed by a hash of its place */
    uint16_t site;
};

_Atomic(uint64_t) mw_profile_live;
_Atomic(uint64_t) mw_profile_held[MW_BUCKETS];
atomic_bool mw_profile_deaths[MW_BUCKETS];
_Atomic(uint8_t) mw_profile_filter[1 << MW_FILTER_BITS];

/* Guards all below. A signal handler may come on top of any other lock, so no wait is for ever. */
static struct mw_lock lock = {.rank = MW_RANK_ONLY_TRIED};
static MW_THREAD_LOCAL volatile bool is_inside;

static struct mw_table samples = {.record_size = sizeof(struct sample)};
static struct mw_table sites = {.record_size = sizeof(struct named_site)};
static struct own {
    uint64_t keys[MW_BOARD_SITES];
    struct mw_board board;
} * own;
static struct mw_board *mirror;
static uint64_t noted_peak;

#define PUBLISH(member) \
    (mirror ? (void)memcpy(&mirror->member, &own->board.member, sizeof mirror->member) : (void)0)

static bool enter(void)
{
    if (is_inside)
        return false;
    is_inside = true;
    return is_inside = mw_lock_unless_stuck(&lock);
}

static void leave(void)
{
    mw_unlock(&lock);
    is_inside = false;
}

/* 0 if all are in use. */
static unsigned free_site(void)
{
    static unsigned turn;
    struct mw_board *board = &own->board;

    if (board->site_count < MW_BOARD_SITES)
        return (unsigned)board->site_count++;
    for (unsigned tries = 0; tries < 2 * MW_BOARD_SITES; tries++) {
        unsigned site = 1 + turn++ % (MW_BOARD_SITES - 1);
        uint64_t remembered = board->sites[site].at_peak;
        if (board->sites[site].bytes || remembered > (tries < MW_BOARD_SITES ? 0 : noted_peak / 64))
            continue;
        struct named_site *named = mw_table_find(&sites, own->keys[site]);
        if (named)
            mw_table_remove(&sites, named);
        return site;
    }
    return 0;
}

static unsigned site_of(uint64_t key, const struct mw_place *place, enum mw_host_kind kind)
{
    struct named_site *named = mw_table_find(&sites, key);

    if (named)
        return named->site;
    unsigned site = free_site();
    if (!site || !(named = mw_table_add(&sites, key)))
        return 0;
    own->keys[site] = key;
    own->board.sites[site] = (struct mw_board_site){.place = *place, .kind = kind};
    PUBLISH(sites[site]);
    PUBLISH(site_count);
    return named->site = (uint16_t)site;
}

static void count(const struct sample *sample, int64_t sign)
{
    own->board.sites[sample->site].bytes += (uint64_t)sign * sample->weight;
    own->board.sites[sample->site].blocks += (uint64_t)sign * sample->blocks;
    own->board.live += (uint64_t)sign * sample->weight;
    PUBLISH(sites[sample->site].bytes);
    PUBLISH(sites[sample->site].blocks);
    PUBLISH(live);
    atomic_store_explicit(&mw_profile_live, own->board.live, memory_order_relaxed);
    atomic_fetch_add_explicit(&mw_profile_held[sample->bucket], (uint64_t)sign * sample->weight,
                              memory_order_relaxed);

    _Atomic(uint8_t) *slot = mw_profile_slot(sample->node.key);
    if (*slot != UINT8_MAX)
        atomic_store_explicit(slot, (uint8_t)(*slot + sign), memory_order_relaxed);
}

static void drop(struct sample *sample)
{
    count(sample, -1);
    atomic_store_explicit(&mw_profile_deaths[sample->bucket], true, memory_order_relaxed);
    if (sample->big != NOT_BIG && own->board.big_blocks[sample->big].address == sample->node.key) {
        own->board.big_blocks[sample->big] = (struct mw_big_block){0};
        PUBLISH(big_blocks[sample->big]);
    }
    mw_table_remove(&samples, sample);
}

/* The largest are listed. */
static uint8_t list_if_big(const struct mw_sampled *block, unsigned site)
{
    struct mw_big_block *list = own->board.big_blocks;
    uint8_t smallest = 0;

    if (block->size < SMALLEST_BIG)
        return NOT_BIG;
    for (unsigned i = 1; i < MW_BOARD_BIG_BLOCKS; i++)
        smallest = list[i].size < list[smallest].size ? (uint8_t)i : smallest;
    if (list[smallest].size > block->size)
        return NOT_BIG;
    list[smallest] =
        (struct mw_big_block){block->address, block->size, block->weight, site, mw_milliseconds()};
    PUBLISH(big_blocks[smallest]);
    return smallest;
}

static void note_peak(void)
{
    if (own->board.live <= noted_peak + noted_peak / 32)
        return;
    noted_peak = own->board.live;
    for (unsigned i = 0; i < own->board.site_count; i++)
        own->board.sites[i].at_peak = own->board.sites[i].bytes;
}

static bool has_board(void)
{
    if (!own && (own = mw_map(sizeof *own)))
        own->board.site_count = 1;
    return own;
}

static bool add(const struct mw_sampled *block, uint64_t key, const struct mw_place *place)
{
    if (!has_board())
        return false;
    /* The program may have given it back by a way that is not seen. */
    struct sample *sample = mw_table_find(&samples, block->address);
    if (sample)
        drop(sample);
    if (samples.count == MOST_SAMPLES || !(sample = mw_table_add(&samples, block->address)))
        return false;
    sample->weight = block->weight;
    sample->blocks = (uint32_t)mw_max(block->weight / block->size, 1);
    sample->site = (uint16_t)site_of(key, place, block->kind);
    sample->bucket = (uint8_t)block->bucket;
    sample->big = list_if_big(block, sample->site);
    count(sample, 1);
    note_peak();
    return true;
}

bool mw_profile_add(const struct mw_sampled *sample, const void *caller)
{
    struct mw_place place;

    if (is_inside)
        return false;
    is_inside = true;
    uint64_t key = mw_place_here(&place, caller ? (uintptr_t)caller - 1 : 0);
    is_inside = false;
    if (!enter())
        return false;
    bool is_added = add(sample, mw_hash_word(key + sample->kind, place.address), &place);
    leave();
    return is_added;
}

void mw_profile_remove(const void *block)
{
    if (!enter())
        return;
    struct sample *sample = mw_table_find(&samples, (uintptr_t)block);
    if (sample)
        drop(sample);
    leave();
}

const struct mw_board *mw_profile_board(void)
{
    return own ? &own->board : NULL;
}

void mw_profile_mirror(struct mw_board *shared)
{
    if (!enter())
        return;
    if (has_board()) {
        memcpy(shared->sites, own->board.sites, own->board.site_count * sizeof *shared->sites);
        mirror = shared;
        PUBLISH(live);
        PUBLISH(big_blocks);
        PUBLISH(site_count);
    }
    leave();
}

static MW_THREAD_LOCAL unsigned forks_under_way, fork_with_the_lock;

static void before_fork(void)
{
    forks_under_way++;
    if (enter())
        fork_with_the_lock = forks_under_way;
}

static void after_fork(void)
{
    if (fork_with_the_lock == forks_under_way--) {
        fork_with_the_lock = 0;
        leave();
    }
}

static void in_child(void)
{
    mirror = NULL;
    after_fork();
}

void mw_profile_start(void)
{
    pthread_atfork(before_fork, after_fork, in_child);
}
