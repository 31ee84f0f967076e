"""What a direct preload adds to a small program."""

import os
import statistics
from functools import partial

from harness import BUILD, BenchError, build, interleave, measure, memweir_library, need, output

FIGURES = [
    ("time to run /bin/true", "us", "us", ["/bin/true"]),
    ("peak RSS of ls -l /usr", "peak_kib", "KiB", ["ls", "-l", "/usr"]),
]


def preload_value(library):
    """A relative path, because the loader splits the variable at spaces and colons."""
    value = "./" + os.path.relpath(library, BUILD.resolve())
    # The loader only warns about a preload that it cannot use.
    maps = output(["env", f"LD_PRELOAD={value}", "cat", "/proc/self/maps"], cwd=BUILD)
    if library.resolve().name not in maps:
        raise BenchError(f"{library} could not be preloaded")
    return value


def run(rounds):
    program = build("startup", "startup.c")
    preloads = {
        "glibc": "",
        "memweir": preload_value(memweir_library()),
        "jemalloc": preload_value(need("jemalloc")),
    }
    print("\nStart-up: the library preloaded directly")
    for title, field, unit, command in FIGURES:
        contenders = {
            name: partial(measure, [program, "25", preload, *command])
            for name, preload in preloads.items()
        }
        samples = interleave(contenders, rounds)
        print(f"\n  {title:<52}{unit:>10}   added to glibc")
        for name, runs in samples.items():
            line = f"    {name:<50}{statistics.median(each[field] for each in runs):>10.0f}"
            if name != "glibc":
                added = [each[field] - base[field] for each, base in zip(runs, samples["glibc"])]
                low, middle, high = statistics.quantiles(added, n=4, method="inclusive")
                line += f"   {middle:+.0f}  [{low:+.0f}, {high:+.0f}]"
            print(line)
