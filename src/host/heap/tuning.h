/* Starts the allocator, with settings for training jobs and for the limits that apply. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "base/compiler.h"

/* Set once a user's MALLOC_CONF or a program's own calls speak to jemalloc. Both expect its rules
 * and its statistics to cover large blocks too. */
extern MW_HIDDEN atomic_bool mw_jemalloc_serves_all;

/* False under a limit so low that jemalloc's own tables would use it up. */
bool mw_allocator_has_room(void);

void mw_tune_and_start(void);

/* For when the program has changed its own limit on addresses or data. */
void mw_tune_for_new_limit(void);
