/* --torch, which works through the variables that PyTorch reads. */
#pragma once

#include <stdbool.h>

/* Whether the environment asks for expandable segments. Safe on a hook path. */
bool mw_torch_is_expandable(void);

/* Adds to the environment what `mode` needs. What the user has set there stays. */
void mw_torch_export(int mode);
