/* What PyTorch's libraries can tell about the calling thread. None of it waits or throws. Where a
 * release lacks a symbol, the answer is the usual one. */
#pragma once

#include <stdbool.h>

/* Finds the symbols, which takes the loader's lock. Call it before the others. */
void mw_libtorch_look(void);

/* For after a dlclose. */
void mw_libtorch_check(void);

bool mw_libtorch_in_backward(void);
bool mw_libtorch_grad_is_on(void);

/* These two unwind the stack, so they are slow. */
bool mw_libtorch_makes_workspace(void);
bool mw_libtorch_autocasts(void);
