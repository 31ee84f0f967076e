/* Has the file name of JAX's plug-in, and its habit of taking three quarters of the card. */
#include "gpu.h"

void start_backend(void);

void start_backend(void)
{
    const char *preallocates = getenv("XLA_PYTHON_CLIENT_PREALLOCATE");
    size_t available, total;

    use_device(0);
    OK(cuMemGetInfo(&available, &total));
    if (!preallocates || strcmp(preallocates, "false") != 0)
        allocate(total / 4 * 3);
}
