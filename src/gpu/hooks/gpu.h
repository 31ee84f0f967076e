/* What the rest of the library tells the GPU side, and asks of it. */
#pragma once

void mw_gpu_start(void);

/* Gives any verdict that is owed, and brings the record up to date. Makes no driver call. */
void mw_gpu_finish(int status);

void mw_gpu_after_dlclose(void);

/* There will be driver calls that no hook sees. `why` must last. */
void mw_gpu_stop_caching(const char *why);
void mw_gpu_note_deep_binding(const char *library);
void mw_gpu_note_unknown_call(const char *name);
