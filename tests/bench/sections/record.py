"""What --record adds to a PyTorch step on the simulated GPU.

The difference is far below a shared machine's drift. So the two jobs run at the same time on one
CPU, where both meet the same conditions, and each counts the CPU time of all its threads."""

import contextlib
import os
import statistics
import subprocess
import tempfile

from harness import HERE, ROOT, BenchError, memweir_library, need, untuned_environment

ONLY_WHEN_NAMED = True
PYTHON = ROOT / ".deps/clients/bin/python"
CACHES = {"on": {}, "off": {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}}


def start(options, environment, program=("gpu_steps.py",)):
    launcher = memweir_library().with_name("memweir")
    job = subprocess.Popen(
        [launcher, *options, PYTHON, HERE / "workloads" / program[0], *program[1:]],
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        bufsize=1,
        preexec_fn=lambda: os.sched_setaffinity(0, {max(os.sched_getaffinity(0))}),
    )
    if job.stdout.readline() != "ready\n":
        raise BenchError("PyTorch did not start on the simulated GPU")
    return job


def race(environment, *option_sets):
    """Seconds a step under each set of options. New processes, since each has its own luck."""
    with contextlib.ExitStack() as stack:
        jobs = [stack.enter_context(start(options, environment)) for options in option_sets]
        for job in jobs:
            job.stdin.write("go\n")
        return [float(job.stdout.readline()) for job in jobs]


def simulated():
    if not PYTHON.exists():
        raise BenchError("PyTorch is missing: run scripts/test --clients once")
    simulator = need("simulator")
    return untuned_environment() | {
        "LD_LIBRARY_PATH": f"{simulator}:{simulator / 'runtime'}",
        "LD_PRELOAD": "libcudart.so.12:libcublas.so.12:libcublasLt.so.12",
    }


def run(rounds):
    environment = simulated()
    print("\n--record: CPU time of a PyTorch step on the simulated GPU, over the same without it")
    for name, settings in CACHES.items():
        with tempfile.TemporaryDirectory() as folder:
            sides = [], [f"--record={folder}"]
            pairs = [race(environment | settings, *sides) for _ in range(rounds)]
        low, middle, high = statistics.quantiles([b / a for a, b in pairs], method="inclusive")
        step = 1000 * statistics.median(plain for plain, _ in pairs)
        print(f"  PyTorch's cache {name:<5}{step:6.2f} ms   {middle:.3f}  [{low:.3f}, {high:.3f}]")
