#ifndef BENCH_NULL_DRIVER_H
#define BENCH_NULL_DRIVER_H

#ifdef __cplusplus
extern "C" {
#endif

/* How many allocations have reached the driver. It must not grow while hits are timed. */
unsigned long null_driver_allocations(void);

#ifdef __cplusplus
}
#endif

#endif
