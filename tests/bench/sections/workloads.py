"""Whole jobs: each script in workloads/, with each allocator preloaded in turn."""

import statistics
from functools import partial
from pathlib import Path

from harness import BUILD, HERE, ROOT, BenchError, interleave, measure, memweir_library, need

# It needs PyTorch and takes many minutes.
ONLY_WHEN_NAMED = True
PYTHON = ROOT / ".deps/clients/bin/python"
WORKLOADS = {
    "resnet": "ResNet-18 training step, CPU",
    "images": "NumPy image pipeline",
    "loader": "DataLoader, 4 forked workers",
}


def add_options(parser):
    parser.add_argument_group("workloads").add_argument(
        "--jobs", nargs="+", choices=WORKLOADS, default=list(WORKLOADS), help="default: all"
    )


def run_job(workload, library):
    result = measure([PYTHON, HERE / "workloads" / f"{workload}.py"], library)
    # The loader only warns about a preload that it cannot use.
    expected = library.resolve().name if library else "libc"
    if not Path(result["malloc_from"]).name.startswith(expected):
        raise BenchError(f"malloc came from {result['malloc_from']}, not from {expected}")
    return result


def median(runs, field):
    return statistics.median(result[field] for result in runs)


def ratio(runs, baseline, field):
    ratios = [result[field] / base[field] for result, base in zip(runs, baseline)]
    low, middle, high = statistics.quantiles(ratios, n=4, method="inclusive")
    return f"{middle:.2f}  [{low:.2f}, {high:.2f}]"


def print_jobs(title, samples):
    peers = [name for name in samples if name != "memweir"]
    fastest = min(peers, key=lambda name: median(samples[name], "ms"))
    print(f"\n  {title:<30}{'ms a step':>10}   {'time / ' + fastest:<20}peak MiB   peak / glibc")
    for name, runs in samples.items():
        time = "" if name == fastest else ratio(runs, samples[fastest], "ms")
        peak = "" if name == "glibc" else ratio(runs, samples["glibc"], "peak_mib")
        line = f"    {name:<28}{median(runs, 'ms'):>10.1f}   {time:<20}"
        print(f"{line}{median(runs, 'peak_mib'):>8.0f}   {peak}".rstrip())


def run(rounds, options):
    if not PYTHON.exists():
        raise BenchError("PyTorch and NumPy are missing: run scripts/test --clients once")
    BUILD.mkdir(parents=True, exist_ok=True)
    libraries = {"memweir": options.library or memweir_library(), "glibc": None}
    libraries.update((peer, need(peer)) for peer in ("jemalloc", "tcmalloc", "mimalloc"))
    print("\nWorkloads: time beside the fastest peer, and peak resident memory beside glibc")
    for workload in options.jobs:
        jobs = {name: partial(run_job, workload, library) for name, library in libraries.items()}
        print_jobs(WORKLOADS[workload], interleave(jobs, rounds))
