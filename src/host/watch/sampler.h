/* Which blocks are sampled. Each range of sizes is sampled on its own, by bytes, so that a
 * temporary which comes and goes takes no samples from what is kept. */
#pragma once

#include "host/watch/profile.h"

extern MW_HIDDEN bool mw_sampler_is_on;

void mw_sampler_start(void);

/* How many requests of a class of the thread cache may pass unseen. At least 1. */
unsigned mw_sampler_stride(unsigned size_class, size_t size, unsigned most);

/* These follow an allocation, with no lock held. This block stands for `count` of its class.
 * Returns whether it is now a sample, whose free must be seen. */
bool mw_sampler_note_small(void *block, unsigned size_class, unsigned count, const void *caller);

/* `is_fresh` if it took new pages, so that a sample costs little beside it. */
void mw_sampler_note(void *block, size_t size, enum mw_host_kind kind, bool is_fresh,
                     const void *caller);

/* A thread's own stream of numbers. */
uint64_t mw_sampler_random(uint64_t bound);
