/* Another thread acts in the middle of one of memweir's calls. The simulator's hooks choose the
 * moment, and an alarm turns a deadlock into a failure. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <unistd.h>

#include "gpu.h"

/* A rival that has not acted after this long is being held back by memweir. */
enum { PATIENCE_MS = 30, SECONDS_TO_DEADLOCK = 8, TOO_LATE = 3 };

static __thread int calls_to_go;
static void *(*rival_function)(void *);
static pthread_t rival;
static atomic_bool rival_has_acted, call_has_returned;
static CUcontext context;
static CUstream stream;

static void start_the_rival(const char *name, void *unused)
{
    (void)name, (void)unused;
    if (!calls_to_go || --calls_to_go)
        return;
    OK(pthread_create(&rival, NULL, rival_function, NULL));
    for (int waited = 0; waited < PATIENCE_MS && !rival_has_acted; waited++)
        usleep(1000);
}

static void interrupt(int nth_call, void *(*function)(void *))
{
    rival_function = function;
    calls_to_go = nth_call;
    sim_on_call(NULL, start_the_rival, NULL);
}

static void end_of_the_call(void)
{
    if (calls_to_go)
        _exit(TOO_LATE);
    call_has_returned = true;
    OK(pthread_join(rival, NULL));
}

/* Runs the trial, each time in a new process, for every driver call that it can interrupt. */
static void at_every_moment(void (*trial)(int nth_call, int variant), int variant)
{
    for (int nth_call = 1, status;; nth_call++) {
        if (fork() == 0) {
            alarm(SECONDS_TO_DEADLOCK);
            trial(nth_call, variant);
            _exit(0);
        }
        wait(&status);
        if (nth_call > 1 && WIFEXITED(status) && WEXITSTATUS(status) == TOO_LATE)
            return;
        if (status)
            fprintf(stderr, "variant %d, interrupted at call %d\n", variant, nth_call);
        OK(status);
    }
}

static CUstreamCaptureMode capture_mode;
static CUresult capture_result;
static bool free_may_not_wait;

static void *capture(void *unused)
{
    OK(cuCtxSetCurrent(context));
    OK(cuStreamBeginCapture(stream, capture_mode));
    rival_has_acted = true;
    while (!call_has_returned)
        usleep(100);
    capture_result = cuStreamEndCapture(stream, &(CUgraph){0});
    return unused;
}

enum { AT_HOME, FROM_ANOTHER_DEVICE, PINNED, EVICTING, FREES };

static void free_against_a_capture(int nth_call, int variant)
{
    int way = variant % FREES;
    void *pinned;

    capture_mode = variant / FREES;
    context = use_device(0);
    OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    OK(cuMemAllocHost(&pinned, MiB));
    CUdeviceptr pointer = allocate(way != EVICTING ? MiB : free_may_not_wait ? 258 * MiB : GiB);
    launch_fill(NULL, pointer, 1, 1);
    if (way == FROM_ANOTHER_DEVICE)
        use_device(1);

    interrupt(nth_call, capture);
    CUresult result = way == PINNED ? cuMemFreeHost(pinned) : cuMemFree(pointer);
    end_of_the_call();

    /* The driver itself refuses a free that comes after a global capture has begun. */
    if (capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL && result != CUDA_SUCCESS) {
        EQUAL(result, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        EQUAL(capture_result, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
        OK(way == PINNED ? cuMemFreeHost(pinned) : cuMemFree(pointer));
    } else {
        OK(result);
        OK(capture_result);
    }
    CHECK(free_may_not_wait || sim_pending() == 0);
    OK(cuCtxSetCurrent(context));
    allocate(MiB);
}

static void a_capture_begins_during_another_threads_free(void)
{
    for (int variant = 0; variant < 3 * FREES; variant++)
        at_every_moment(free_against_a_capture, variant);
}

/* For the options whose frees may be deferred or ordered. */
static void a_capture_begins_during_a_free_that_may_not_wait(void)
{
    free_may_not_wait = true;
    for (int variant = 0; variant < 2 * FREES; variant++)
        if (variant % FREES != PINNED)
            at_every_moment(free_against_a_capture, variant);
}

static void launch(CUstream on, struct sim_work work)
{
    OK(cuLaunchKernel(sim_function(0), 1, 1, 1, 1, 1, 1, 0, on, (void *[]){&work}, NULL));
}

static void *launch_a_kernel_that_waits(void *unused)
{
    OK(cuCtxSetCurrent(context));
    launch(stream, (struct sim_work){.wait_flag = 1});
    rival_has_acted = true;
    return unused;
}

/* Afterwards 2 GiB is idle, and a request for 1.5 GiB would overshoot the footprint limit. */
static void teach_the_cache_a_loop(unsigned stream_flags)
{
    context = use_device(0);
    OK(cuStreamCreate(&stream, stream_flags));
    for (int step = 0; step < 3; step++) {
        CUdeviceptr first = allocate(GiB), second = allocate(GiB);
        OK(cuMemFree(first));
        OK(cuMemFree(second));
    }
    EQUAL(sim_used(0), 2 * GiB);
    sim_reset_counters();
}

static void end_the_wait(void)
{
    CUstream other;

    OK(cuStreamCreate(&other, CU_STREAM_NON_BLOCKING));
    launch(other, (struct sim_work){.set_flag = 1});
    OK(cuCtxSynchronize());
    EQUAL(sim_pending(), 0);
}

static void evict_against_a_launch(int nth_call, int stream_flags)
{
    teach_the_cache_a_loop(stream_flags);
    interrupt(nth_call, launch_a_kernel_that_waits);
    allocate(3 * GiB / 2);
    end_of_the_call();
    end_the_wait();
}

static void a_kernel_that_waits_is_launched_while_the_cache_evicts(void)
{
    at_every_moment(evict_against_a_launch, CU_STREAM_DEFAULT);
    at_every_moment(evict_against_a_launch, CU_STREAM_NON_BLOCKING);
}

static void eviction_is_put_off_while_a_kernel_waits_on_a_later_launch(void)
{
    alarm(SECONDS_TO_DEADLOCK);
    teach_the_cache_a_loop(CU_STREAM_NON_BLOCKING);
    launch_a_kernel_that_waits(NULL);
    allocate(3 * GiB / 2);
    EQUAL(sim_calls("cuMemFree"), 0);
    end_the_wait();
    allocate(3 * GiB / 2);
    CHECK(sim_calls("cuMemFree") > 0);
}

static CUdeviceptr contested;

static void swap_for_the_cached_block(const char *name, void *unused)
{
    (void)unused;
    sim_on_call(name, NULL, NULL);
    OK(cuMemFreeAsync(contested, NULL));
    allocate(100 * MiB);
}

/* The program never needs more than the card, but the cache is empty when memweir looks. */
static void the_cache_is_emptied_by_a_hit_after_out_of_memory(void)
{
    use_device(0);
    contested = allocate(100 * MiB);
    OK(cuMemFree(allocate(100 * MiB)));
    sim_neighbour_take(0, SIZE_MAX);
    sim_on_call("cuMemGetInfo", swap_for_the_cached_block, NULL);
    OK(cuMemAllocManaged(&(CUdeviceptr){0}, 100 * MiB, CU_MEM_ATTACH_GLOBAL));
}

static void free_the_contested_block(const char *name, void *unused)
{
    (void)name, (void)unused;
    OK(cuMemFree(contested));
}

static void a_free_during_a_release_loses_no_cached_block(void)
{
    uint64_t (*release_cache)(void) = dlsym(RTLD_DEFAULT, "memweir_release_cache");
    void *pinned;

    use_device(0);
    use_device(0);
    contested = allocate(MiB);
    OK(cuMemAllocHost(&pinned, MiB));
    OK(cuMemFreeHost(pinned));
    sim_on_call("cuDevicePrimaryCtxRelease", free_the_contested_block, NULL);
    OK(cuDevicePrimaryCtxRelease(0));
    release_cache();
    EQUAL(sim_host_allocations(), 0);
}

static CUresult rivals_result;

/* With the context's own 200 MiB, that is more than the limit of 1 GiB. */
static void *take_too_much(void *unused)
{
    use_device(0);
    rivals_result = cuMemAlloc(&(CUdeviceptr){0}, 900 * MiB);
    rival_has_acted = true;
    return unused;
}

static void allocate_against_a_new_context(int nth_call, int unused)
{
    (void)unused;
    OK(cuInit(0));
    interrupt(nth_call, take_too_much);
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    end_of_the_call();
    EQUAL(rivals_result, CUDA_ERROR_OUT_OF_MEMORY);
    OK(cuCtxSetCurrent(context));
    allocate(800 * MiB);
    CHECK(sim_peak(0) <= GiB);
}

static void the_limit_holds_while_the_first_context_is_made(void)
{
    at_every_moment(allocate_against_a_new_context, 0);
}

SCENARIOS(SCENARIO(the_limit_holds_while_the_first_context_is_made),
          SCENARIO(a_capture_begins_during_another_threads_free),
          SCENARIO(a_capture_begins_during_a_free_that_may_not_wait),
          SCENARIO(a_kernel_that_waits_is_launched_while_the_cache_evicts),
          SCENARIO(eviction_is_put_off_while_a_kernel_waits_on_a_later_launch),
          SCENARIO(the_cache_is_emptied_by_a_hit_after_out_of_memory),
          SCENARIO(a_free_during_a_release_loses_no_cached_block))
