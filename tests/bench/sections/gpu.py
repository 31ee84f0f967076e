"""A GPU cache hit beside CUB's, over a driver and a runtime whose calls do nothing."""

from functools import partial

from harness import BenchError, build, interleave, measure, memweir_library, need, print_table

WORKLOADS = {"1": "one 1 MiB block", "16": "16 live blocks of 1 KiB to 16 MiB"}


def time_pair(program, route, blocks, library):
    result = measure([program, route, blocks], library)
    if result["driver_allocations"]:
        raise BenchError(f"{route}: {result['driver_allocations']} timed pairs missed the cache")
    return result["ns"]


def run(rounds):
    headers = need("cuda-headers")
    include = ["-isystem", headers, "-isystem", headers / "cccl"]

    def library(name, source):
        flags = ["-shared", "-fPIC", f"-Wl,-soname,{name},-Bsymbolic", "-ldl"]
        return build(name, source, *include, *flags)

    driver = library("libcuda.so.1", "null_driver.c")
    runtime = library("libcudart.so.13", "null_runtime.c")
    program = build(
        "gpu_pairs", "gpu_pairs.cc", "-std=c++17", "-DNDEBUG", *include, runtime, driver, "-pthread"
    )
    memweir = memweir_library()
    routes = {
        "memweir, cuMemAlloc + cuMemFree": ("driver", memweir),
        "memweir, cudaMalloc + cudaFree": ("runtime", memweir),
        "CUB": ("cub", None),
    }

    print("\nGPU: a cache hit, over a null driver. This is the allocators' own CPU time.")
    print("CUB is CachingDeviceAllocator's DeviceAllocate + DeviceFree. On a real GPU, memweir's")
    print("free also waits for the context, as cudaFree does. CUB skips that wait: it records an")
    print("event instead. Both cost nothing here.")
    for blocks, title in WORKLOADS.items():
        contenders = {
            name: partial(time_pair, program, route, blocks, preload)
            for name, (route, preload) in routes.items()
        }
        print_table(title, interleave(contenders, rounds), baseline="CUB")
