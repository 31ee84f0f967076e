"""A GPU cache hit beside CUB's and PyTorch's, over a driver and runtime that do nothing."""

from functools import partial

from harness import ROOT, BenchError, build, interleave, measure, memweir_library, need, print_table

# The blocks that take turns, and the others that stay live.
WORKLOADS = {
    ("1", "0"): "one 1 MiB block",
    ("16", "0"): "16 blocks of 1 KiB to 16 MiB",
    ("256", "0"): "256 such blocks, so packed splits and merges",
    ("16", "1000"): "16 such blocks among 1,000 live blocks",
    ("16", "1000000"): "the same among 1,000,000 live blocks",
}


def time_pair(command, library, settings=None):
    result = measure(command, library, settings)
    if result["driver_allocations"]:
        raise BenchError(f"{command}: {result['driver_allocations']} timed pairs missed the cache")
    return result["ns"]


def null_library(name, source, include):
    flags = ["-shared", "-fPIC", f"-Wl,-soname,{name},-Bsymbolic,--default-symver", "-ldl"]
    return build(name, source, *include, *flags)


def build_c10(include, driver):
    """None if the wheel is not installed."""
    found = list(ROOT.glob(".deps/clients/lib/python*/site-packages/torch/lib/libc10_cuda.so"))
    if not found:
        return None
    folder = found[0].parent
    # The program names the null runtime first, so the wheel's own is never loaded.
    runtime = null_library("libcudart.so.12", "null_runtime.c", include)
    flags = ["-std=c++17", "-DNDEBUG", *include, "-isystem", folder.parent / "include", "-pthread"]
    flags += ["-Wl,--no-as-needed,--allow-shlib-undefined", runtime, driver]
    flags += ["-L", folder, "-lc10_cuda", "-lc10", "-Xlinker", f"-rpath={folder}"]
    return build("c10_pairs", "c10_pairs.cc", *flags)


def run(rounds):
    headers = need("cuda-headers")
    include = ["-isystem", headers, "-isystem", headers / "cccl"]
    driver = null_library("libcuda.so.1", "null_driver.c", include)
    runtime = null_library("libcudart.so.13", "null_runtime.c", include)
    program = build(
        "gpu_pairs", "gpu_pairs.cc", "-std=c++17", "-DNDEBUG", *include, runtime, driver, "-pthread"
    )
    memweir = memweir_library()
    routes = {
        "memweir, cuMemAlloc + cuMemFree": ([program, "driver"], memweir),
        "memweir, cudaMalloc + cudaFree": ([program, "runtime"], memweir),
        "memweir --arena=packed, cudaMalloc": (
            [program, "runtime"],
            memweir,
            {"MEMWEIR_ARENA": "packed"},
        ),
        "CUB": ([program, "cub"], None),
    }

    print("\nGPU: a cache hit, over a null driver. This is the allocators' own CPU time.")
    print("CUB is CachingDeviceAllocator's DeviceAllocate + DeviceFree, and c10 is PyTorch's")
    print("raw_alloc + raw_delete. On a real GPU, memweir's free also waits for the context, as")
    print("cudaFree does. CUB and c10 skip that wait. It costs nothing here.")
    if c10 := build_c10(include, driver):
        routes["c10"] = ([c10], None)
    else:
        print("c10 is skipped: scripts/test --clients installs PyTorch.")
    peers = [name for name in routes if not name.startswith("memweir")]
    for workload, title in WORKLOADS.items():
        contenders = {
            name: partial(time_pair, [*command, *workload], *how)
            for name, (command, *how) in routes.items()
        }
        print_table(title, interleave(contenders, rounds), *peers)
