#include "host/watch/sampler.h"

#include "base/system.h"
#include "host/heap/bins.h"
#include "host/watch/lookout.h"

/* A holder of a tenth of the heap then has about 200 samples. */
enum { SAMPLES_OF_A_HEAP = 2048 };
#define SHORTEST_GAP (256 * MW_KIB)

/* Samples that come this fast and die say nothing, so their gap doubles. None stands for more than
 * a small part of the heap, or one temporary could pass for a holder. */
enum { HASTY_MS = 10, MOST_DOUBLINGS = 12, LONGEST_GAP_IN_BLOCKS = 64, HEAVIEST_SHARE = 64 };
#define HEAVIEST_IN_A_SMALL_HEAP (16 * MW_MIB)

/* A holder may grow among temporaries of its size, so a new high keeps the gap for this long. */
enum { CALM_SAMPLES = 32 };

bool mw_sampler_is_on;

/* Shared without a lock: a lost update only moves a sample. */
static struct bucket {
    _Atomic(uint64_t) credit, threshold_share; /* of the gap, in 1024ths, less a half */
    _Atomic(uint64_t) sampled_ms, doublings, most_held, calm_samples;
} buckets[MW_BUCKETS];

#define GET(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define SET(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)

uint64_t mw_sampler_random(uint64_t bound)
{
    static MW_THREAD_LOCAL uint64_t state;

    state = (state ? state : (uintptr_t)&state) * 6364136223846793005U + 1442695040888963407U;
    return (state >> 32) * bound >> 32;
}

static uint64_t heaviest(void)
{
    return mw_max(HEAVIEST_IN_A_SMALL_HEAP, mw_lookout_heap() / HEAVIEST_SHARE);
}

static uint64_t gap_of(struct bucket *bucket, uint64_t size)
{
    uint64_t gap = mw_max(SHORTEST_GAP, mw_lookout_heap() / SAMPLES_OF_A_HEAP);

    return mw_min(gap << GET(bucket->doublings), mw_max(heaviest(), LONGEST_GAP_IN_BLOCKS * size));
}

static bool is_growing(unsigned number)
{
    struct bucket *bucket = &buckets[number];
    uint64_t held = GET(mw_profile_held[number]), most = GET(bucket->most_held);
    uint64_t calm = held > most ? CALM_SAMPLES : mw_excess(GET(bucket->calm_samples), 1);

    if (held > most || held + heaviest() < most / 2)
        SET(bucket->most_held, held);
    SET(bucket->calm_samples, calm);
    return calm;
}

static void adapt(unsigned number)
{
    struct bucket *bucket = &buckets[number];
    uint64_t now = mw_milliseconds(), doublings = GET(bucket->doublings);
    bool is_churning = !is_growing(number) && GET(mw_profile_deaths[number]);
    bool is_hasty = is_churning && now - GET(bucket->sampled_ms) < HASTY_MS;

    SET(bucket->doublings, is_hasty      ? mw_min(doublings + 1, MOST_DOUBLINGS)
                           : is_churning ? mw_excess(doublings, 1)
                                         : doublings / 4);
    SET(bucket->sampled_ms, now);
    SET(mw_profile_deaths[number], false);
}

/* The weight of the sample that these bytes earn, or 0. Gaps vary by half either way: enough to
 * break step with a loop, and far more exact than exponential ones. */
static uint64_t earn(unsigned number, uint64_t size, uint64_t bytes)
{
    struct bucket *bucket = &buckets[number];
    uint64_t gap = gap_of(bucket, size), weight = bytes;

    if (bytes < gap) {
        uint64_t threshold = gap / 2 + gap / 1024 * GET(bucket->threshold_share);
        uint64_t credit = GET(bucket->credit) + bytes;
        SET(bucket->credit, credit < threshold ? credit : mw_min(credit - threshold, gap));
        if (credit < threshold)
            return 0;
        SET(bucket->threshold_share, mw_sampler_random(1024));
        weight = gap;
    }
    adapt(number);
    return mw_min(weight, mw_max(size, heaviest()));
}

static MW_NOINLINE bool take(const struct mw_sampled *sample, const void *caller)
{
    MW_KEEP_ERRNO;
    bool is_taken = mw_profile_add(sample, caller);

    mw_lookout_poll(sample->size);
    return is_taken;
}

unsigned mw_sampler_stride(unsigned size_class, size_t size, unsigned most)
{
    uint64_t mean = mw_sampler_is_on ? gap_of(&buckets[size_class], size) / 2 / size : most;

    return 1 + (unsigned)mw_sampler_random(mw_min(2 * mean, most));
}

bool mw_sampler_note_small(void *block, unsigned size_class, unsigned count, const void *caller)
{
    uint64_t size = mw_thread_cache_sizes[size_class];
    uint64_t weight = mw_sampler_is_on ? earn(size_class, size, count * size) : 0;

    return weight &&
           take(&(struct mw_sampled){(uintptr_t)block, size, weight, size_class, MW_FROM_MALLOC},
                caller);
}

/* Four for each doubling. */
static unsigned bucket_of(uint64_t size)
{
    unsigned bits = 63 - (unsigned)__builtin_clzl(size | 16);

    return (unsigned)mw_min(MW_CACHE_BINS + 4 * (bits - 4) + (size >> (bits - 2) & 3),
                            MW_BUCKETS - 1);
}

void mw_sampler_note(void *block, size_t size, enum mw_host_kind kind, bool is_fresh,
                     const void *caller)
{
    unsigned number = bucket_of(size);

    if (!mw_sampler_is_on || !size)
        return;
    if (is_fresh && GET(buckets[number].doublings))
        SET(buckets[number].doublings, 0);
    uint64_t weight = earn(number, size, size);
    if (weight)
        take(&(struct mw_sampled){(uintptr_t)block, size, weight, number, kind}, caller);
}

void mw_sampler_start(void)
{
    mw_profile_start();
    mw_lookout_start();
    mw_sampler_is_on = true;
}
