/* Reaches cuMemAlloc and cuMemFree without linking the driver, as runtimes and bindings do. */
#include <cuda.h>
#include <dlfcn.h>

#include "check.h"

typedef CUresult resolver(const char *, void **, int, cuuint64_t, void *);

static void *driver;

static void *from_driver(const char *name)
{
    void *function = dlsym(driver, name);

    CHECK(function && !dlerror());
    return function;
}

static void open_driver(int flags)
{
    CUcontext context;

    driver = dlopen("libcuda.so.1", RTLD_NOW | flags);
    CHECK(driver);
    OK(((__typeof__(&cuInit))from_driver("cuInit"))(0));
    OK(((__typeof__(&cuDevicePrimaryCtxRetain))from_driver("cuDevicePrimaryCtxRetain"))(&context,
                                                                                        0));
    OK(((__typeof__(&cuCtxSetCurrent))from_driver("cuCtxSetCurrent"))(context));
}

static void churn(__typeof__(&cuMemAlloc) alloc, __typeof__(&cuMemFree) release)
{
    CHECK(alloc && release);
    for (int i = 0; i < 10; i++) {
        CUdeviceptr pointer;
        OK(alloc(&pointer, MiB));
        OK(release(pointer));
    }
}

static void *resolve(resolver *get, const char *name, int version)
{
    void *function = NULL;

    OK(get(name, &function, version, 0, NULL));
    return function;
}

static void dlsym_on_the_handle(void)
{
    open_driver(RTLD_LOCAL);
    churn(from_driver("cuMemAlloc_v2"), from_driver("cuMemFree_v2"));
}

static void dlsym_on_the_global_scope(void)
{
    open_driver(RTLD_GLOBAL);
    churn(dlsym(RTLD_DEFAULT, "cuMemAlloc_v2"), dlsym(RTLD_NEXT, "cuMemFree_v2"));
}

/* Runtimes ask the resolver for itself first. */
static void through_resolver(const char *symbol, int version)
{
    open_driver(RTLD_LOCAL);
    resolver *get = resolve(from_driver(symbol), "cuGetProcAddress", version);
    churn(resolve(get, "cuMemAlloc", 3020), resolve(get, "cuMemFree", version));
}

static void first_resolver(void)
{
    through_resolver("cuGetProcAddress", 11030);
}

static void second_resolver(void)
{
    through_resolver("cuGetProcAddress_v2", 12000);
}

static void the_32_bit_abi_is_left_alone(void)
{
    Dl_info owner;

    open_driver(RTLD_LOCAL);
    CHECK(dladdr(resolve(from_driver("cuGetProcAddress_v2"), "cuMemAlloc", 2000), &owner));
    CHECK(strstr(owner.dli_fname, "libcuda.so.1"));
}

static void probe(const char *where, void *handle)
{
    const char *names[] = {"cuInit",   "cuMemAlloc_v2",    "cuLaunchKernel",     "cudaMalloc",
                           "cudaFree", "cuGetProcAddress", "cuGetProcAddress_v2"};

    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        void *found = dlsym(handle, names[i]);
        const char *error = dlerror();
        printf("%s %s: %s\n", where, names[i], found ? "found" : "missing");
        CHECK(found ? !error : error && strstr(error, names[i]));
    }
}

/* Prints what a program that looks for CUDA would see. */
static void probes(void)
{
    probe("default", RTLD_DEFAULT);
    probe("next", RTLD_NEXT);
    probe("process", dlopen(NULL, RTLD_NOW));
    probe("libc", dlopen("libc.so.6", RTLD_NOW));
    driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (driver) {
        probe("driver", driver);
        probe("default, with a local driver", RTLD_DEFAULT);
    }
}

/* Each module checks that its calls reach its own runtime. */
static void two_runtimes(void)
{
    void *modules[] = {dlopen("$ORIGIN/libuses_cudart12.so", RTLD_NOW | RTLD_LOCAL),
                       dlopen("$ORIGIN/libuses_cudart13.so", RTLD_LAZY | RTLD_LOCAL)};

    for (int i = 0; i < 4; i++) {
        CHECK(modules[i % 2]);
        ((void (*)(void))dlsym(modules[i % 2], "use_runtime"))();
    }
}

SCENARIOS(SCENARIO(dlsym_on_the_handle), SCENARIO(dlsym_on_the_global_scope),
          SCENARIO(first_resolver), SCENARIO(second_resolver),
          SCENARIO(the_32_bit_abi_is_left_alone), SCENARIO(probes), SCENARIO(two_runtimes))
