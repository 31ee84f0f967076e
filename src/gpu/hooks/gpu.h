/* What the rest of the library tells the GPU side, and asks of it. */
#pragma once

void mw_gpu_start(void);

/* Gives any verdict that is owed, and brings the record up to date. Makes no driver call. */
void mw_gpu_finish(int status);

void mw_gpu_after_dlclose(void);

/* Code is about to be loaded whose driver calls no hook will see. */
void mw_gpu_stop_caching(void);
