/* --torch, which works through the variables that PyTorch reads. */
#pragma once

/* Adds to the environment what `mode` needs. What the user has set there stays. */
void mw_torch_export(int mode);
