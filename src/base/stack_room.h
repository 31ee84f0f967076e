/* Whether the calling thread has stack to spare. malloc may be called on very little. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

void mw_stack_room_start(void);

/* Before a thread is made with a stack of that size. */
void mw_stack_room_note_thread(size_t size);

/* From a handler's context: where this thread's stack for signals lies. */
void mw_stack_room_note_signal_stack(const void *bottom, size_t size);

/* It errs towards false: on a stack that it does not know, and in any thread but the first once
 * one has had a small stack. */
bool mw_stack_has_room(size_t bytes);

/* Runs it on a stack of its own with all signals blocked, for a report from a signal handler. It
 * is left out if there is no memory for that. */
void mw_on_a_large_stack(void (*run)(void *), void *argument);
