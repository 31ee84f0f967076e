"""malloc and free: one binary, with each allocator preloaded in turn."""

from functools import partial
from pathlib import Path

from harness import BenchError, build, interleave, measure, memweir_library, need, print_table

WORKLOADS = {
    "hot": "one thread, one 64-byte block",
    "mixed": "one thread, 4096 live blocks of 8 B to 32 KiB",
    "bulk": "one thread allocates 4096 such blocks, then frees all",
    "private": "two threads, each with such a set (time per thread)",
    "handoff": "one thread allocates, another frees",
}


def time_pair(program, workload, library):
    result = measure([program, workload], library)
    # The loader only warns about a preload that it cannot use.
    expected = library.name if library else "libc.so.6"
    if Path(result["malloc_from"]).name != expected:
        raise BenchError(f"malloc came from {result['malloc_from']}, not from {expected}")
    return result["ns"]


def run(rounds):
    program = build(
        "host_pairs", "host_pairs.c", "-fno-builtin", "-fPIE", "-pie", "-pthread", "-ldl"
    )
    libraries = {"memweir": memweir_library(), "jemalloc": need("jemalloc"), "glibc": None}
    print("\nHost: malloc + free")
    for peer in ("tcmalloc", "mimalloc"):
        try:
            libraries[peer] = need(peer)
        except BenchError:
            print(f"  {peer} is left out: it could not be had")
    for workload, title in WORKLOADS.items():
        contenders = {
            name: partial(time_pair, program, workload, library)
            for name, library in libraries.items()
        }
        print_table(title, interleave(contenders, rounds), baseline="jemalloc")
