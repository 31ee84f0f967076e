/* The whole of the stand-in for libjemalloc. Only its soname matters: see jemalloc_standin.h. */
typedef int mw_nothing;
