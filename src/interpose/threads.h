#pragma once

/* Looks up what pthread_create needs, so that no later call takes the loader's lock. */
void mw_find_thread_functions(void);
