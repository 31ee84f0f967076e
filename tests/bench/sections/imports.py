"""import torch, bare and under memweir, both at once on one CPU so that drift hits both."""

import os
import statistics
import subprocess

from harness import ROOT, BenchError, memweir_library, untuned_environment

ONLY_WHEN_NAMED = True
PYTHON = ROOT / ".deps/clients/bin/python"
JOB = "import os, time, torch; print(time.process_time(), flush=True); os._exit(0)"


def one_round(launcher):
    cpu = {max(os.sched_getaffinity(0))}
    jobs = [
        subprocess.Popen(
            [*prefix, PYTHON, "-c", JOB],
            env=untuned_environment(),
            stdout=subprocess.PIPE,
            preexec_fn=lambda: os.sched_setaffinity(0, cpu),
        )
        for prefix in ([launcher], [])
    ]
    return [float(job.communicate()[0]) for job in jobs]


def run(rounds):
    if not PYTHON.exists():
        raise BenchError("PyTorch is missing: run scripts/test --clients once")
    launcher = memweir_library().with_name("memweir")
    one_round(launcher)  # fills the page cache
    times = [one_round(launcher) for _ in range(rounds)]
    low, middle, high = statistics.quantiles([a / b for a, b in times], n=4, method="inclusive")
    bare = statistics.median(b for _, b in times)
    print(f"\nimport torch: {bare:.2f} s of CPU bare; memweir / bare {middle:.3f}", end=" ")
    print(f"[{low:.3f}, {high:.3f}]")
