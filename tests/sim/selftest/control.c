#include "rig.h"

#include <dlfcn.h>

TestSuite(control, .timeout = 30);

static void *resolve(const char *name, int version, cuuint64_t flags)
{
    void *function;
    OK(cuGetProcAddress(name, &function, version, flags, NULL));
    return function;
}

Test(control, the_resolver_picks_the_abi_by_version_and_flags)
{
    static const struct {
        const char *name;
        int version, flags;
        const char *symbol;
    } cases[] = {
        {"cuMemAlloc", 3010, 0, "cuMemAlloc"},
        {"cuMemAlloc", 13000, 2, "cuMemAlloc_v2"},
        {"cuCtxSynchronize", 12090, 0, "cuCtxSynchronize"},
        {"cuCtxSynchronize", 13000, 0, "cuCtxSynchronize_v2"},
        {"cuCtxCreate", 12000, 0, "cuCtxCreate_v3"},
        {"cuStreamBeginCapture", 10000, 2, "cuStreamBeginCapture_ptsz"},
        {"cuStreamBeginCapture", 10010, 2, "cuStreamBeginCapture_v2_ptsz"},
        {"cuGetProcAddress", 11030, 0, "cuGetProcAddress"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        void *function = resolve(cases[i].name, cases[i].version, cases[i].flags);
        cr_assert(function && function == dlsym(RTLD_DEFAULT, cases[i].symbol), "%s",
                  cases[i].symbol);
    }
    cr_assert_null(resolve("", 0, 0));
    cr_assert_null(resolve("cuMemAlloc_v2", 13000, 0));
}

Test(control, an_older_driver_lacks_later_calls)
{
    setenv("SIMGPU_DRIVER_VERSION", "12040", 1);
    void *function;
    cr_assert_null(resolve("cuCtxRecordEvent", 12040, 0));
    FAILS(cuGetProcAddress("cuInit", &function, 12050, 0, NULL), INVALID_VALUE);
}

Test(control, resolved_addresses_can_differ_from_the_exports)
{
    sim_set_switch("RESOLVER_EXPORTS", 0);
    CUresult (*get_version)(int *) = resolve("cuDriverGetVersion", 13000, 0);
    int version;
    cr_assert_neq((void *)get_version, dlsym(RTLD_DEFAULT, "cuDriverGetVersion"));
    OK(get_version(&version));
    cr_assert_eq(version, 13000);
}

Test(control, only_the_nth_call_fails)
{
    setenv("SIMGPU_FAIL", "cuMemAlloc:2:2", 1);
    start();
    CUdeviceptr block = allocate(1);
    FAILS(cuMemAlloc(&block, 1), OUT_OF_MEMORY);
    sim_fail(NULL, 2, CUDA_ERROR_UNKNOWN);
    allocate(1);
    FAILS(cuMemFree(block), UNKNOWN);
    OK(cuMemFree(block));
    cr_assert(sim_calls("cuMemAlloc_v2") == 3 && sim_faults_fired() == 2);
}

static void take_the_card(const char *name, void *data)
{
    (void)name;
    *(CUdeviceptr *)data = allocate(64 * MIB);
}

Test(control, a_hook_runs_first_and_may_call_the_driver)
{
    start();
    CUdeviceptr block = 0;
    CUdeviceptr late;
    sim_on_call("cuMemAlloc", take_the_card, &block);
    FAILS(cuMemAlloc(&late, 1), OUT_OF_MEMORY);
    cr_assert_neq(block, 0);
}

Test(control, visible_devices_are_renumbered)
{
    setenv("SIMGPU_DEVICES", "4", 1);
    setenv("CUDA_VISIBLE_DEVICES", "3,1,9,0", 1);
    int count;
    char bus[16];
    OK(cuInit(0));
    OK(cuDeviceGetCount(&count));
    OK(cuDeviceGetPCIBusId(bus, sizeof bus, 0));
    cr_assert_eq(count, 2);
    cr_assert_str_eq(bus, "0000:04:00.0");
}

Test(control, a_bad_size_ends_the_process, .exit_code = 2)
{
    setenv("SIMGPU_MEMORY", "lots", 1);
    cuInit(0);
}
