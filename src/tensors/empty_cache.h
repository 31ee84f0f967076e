/* torch.cuda.empty_cache(), from C. */
#pragma once

#include <stdbool.h>

/* It may wait for the GPU, PyTorch's locks and the GIL, so call it on a thread that can be left
 * behind, with a context current. False if this release's is not found, or it throws. */
bool mw_libtorch_empty_cache(void);
