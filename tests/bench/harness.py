"""What the sections share: building, running, interleaving and the table."""

import json
import os
import random
import shlex
import statistics
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BUILD = ROOT / "build" / "bench"

# Settings that would tune one contender. Every allocator runs at its defaults.
TUNING = ("LD_PRELOAD", "MEMWEIR_", "MALLOC_", "GLIBC_TUNABLES", "TCMALLOC_", "MIMALLOC_")
TUNING += ("PYTORCH_",)


class BenchError(Exception):
    """A figure cannot be had, or would not measure what its label says."""


def output(command, **options):
    try:
        result = subprocess.run(command, stdout=subprocess.PIPE, text=True, **options)
    except OSError as error:
        raise BenchError(f"cannot run {command[0]}: {error.strerror}") from error
    if result.returncode:
        raise BenchError(f"{shlex.join(map(str, command))} ended with status {result.returncode}")
    return result.stdout.strip()


def need(name):
    """The path of a peer or of the CUDA headers."""
    return Path(output(["sh", ROOT / "scripts/lib/bench-deps.sh", name]))


def memweir_library():
    output([ROOT / "scripts/memweir", "--version"])
    return ROOT / "build/release/src/libmemweir.so"


def build(target, source, *flags):
    variable, default = ("CXX", "g++") if source.endswith(".cc") else ("CC", "cc")
    compiler = shlex.split(os.environ.get(variable, default))
    BUILD.mkdir(parents=True, exist_ok=True)
    output([*compiler, "-O2", "-D_GNU_SOURCE", HERE / source, "-o", BUILD / target, *flags])
    return BUILD / target


def untuned_environment():
    return {name: text for name, text in os.environ.items() if not name.startswith(TUNING)}


def measure(command, preload=None, settings=None):
    """Runs a program that prints one JSON object."""
    environment = untuned_environment() | (settings or {})
    # Relative paths, because the loader splits these variables at spaces and colons.
    environment["LD_LIBRARY_PATH"] = "."
    if preload:
        environment["LD_PRELOAD"] = "./" + os.path.relpath(preload, BUILD.resolve())
    return json.loads(output(command, env=environment, cwd=BUILD))


def interleave(contenders, rounds):
    """Calls every contender once a round, in a new order each time, so that drift hits all."""
    samples = {name: [] for name in contenders}
    shuffler = random.Random(0)
    for _ in range(rounds):
        for name in shuffler.sample(list(contenders), len(contenders)):
            samples[name].append(contenders[name]())
    return samples


def print_table(title, samples, baseline, *further_baselines):
    baselines = [baseline, *further_baselines]
    headings = "".join(f"   {'time / ' + name:<21}" for name in baselines)
    print(f"\n  {title:<52}{'ns a pair':>10}{headings}".rstrip())
    for name, times in samples.items():
        line = f"    {name:<50}{statistics.median(times):>10.1f}"
        for peer in [] if name in baselines else baselines:
            ratios = [time / base for time, base in zip(times, samples[peer])]
            low, middle, high = statistics.quantiles(ratios, n=4, method="inclusive")
            line += f"   {middle:.3f}  [{low:.3f}, {high:.3f}]"
        print(line)
