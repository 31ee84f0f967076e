#pragma once

#include <stddef.h>

/* For --record, after memory has been handed out past the thread cache. Hold no lock. */
void mw_host_note_growth(size_t size);
