/* Stands for a submodule that Criterion's archive lacks. */
#include <signal.h>

#define debug_break() raise(SIGTRAP)
