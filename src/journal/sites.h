/* Call sites: stacks taken inside a hook, and kept once each in the process's own record. None of
 * this waits for the GIL, allocates, or changes errno or dlerror. */
#pragma once

#include <stdbool.h>

#include "record/record.h"
#include "stack/python.h"

/* The calling thread's site. 0 if the record has no room left, or no stack can be had. In Python
 * code there is one site for each line of the user's, framework and set of traits. Call it with no
 * lock held. A site's `framework` and `traits` never change, and may be read without a lock. */
uint32_t mw_site_here(void);

/* For tensors, which are too many for a native stack each. The site of one of this thread's Python
 * frames, or 0. They leave a quarter of the sites to others, so that a failure always gets one. */
uint32_t mw_site_of_line(const struct mw_python_walk *line);

/* On a thread of PyTorch's backward pass: the line that waits for it, or 0. It is slow. */
uint32_t mw_site_of_backward(void);

/* Whether PyTorch's allocator has been on any stack so far. */
bool mw_sites_have_met_torch(void);

/* Whether this thread is now under a forward pass. Cheap enough for a kernel launch. */
bool mw_thread_is_in_model(void);

/* For the child of a fork. */
void mw_sites_after_fork(void);
