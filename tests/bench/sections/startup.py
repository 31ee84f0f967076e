"""What the library and the two launchers add to a small program."""

import os
import statistics
from functools import partial

from harness import (
    BUILD,
    ROOT,
    BenchError,
    build,
    interleave,
    measure,
    memweir_library,
    need,
    output,
)

FIGURES = [
    ("time to run /bin/true", "us", "us", ["/bin/true"]),
    ("peak RSS of ls -l /usr", "peak_kib", "KiB", ["ls", "-l", "/usr"]),
]


def require_loaded(library, *prefix):
    """The loader only warns about a preload that it cannot use."""
    if library.resolve().name not in output([*prefix, "cat", "/proc/self/maps"], cwd=BUILD):
        raise BenchError(f"{library} could not be preloaded")


def preloaded(library):
    """A relative path, because the loader splits the variable at spaces and colons."""
    value = "./" + os.path.relpath(library, BUILD.resolve())
    require_loaded(library, "env", f"LD_PRELOAD={value}")
    return [value]


def launched(launcher, library):
    require_loaded(library, launcher)
    return ["", launcher]


def run(rounds):
    program = build("startup", "startup.c")
    library = memweir_library()
    # What startup.c takes before the command: a preload, and any launcher.
    starts = {
        "glibc": [""],
        "memweir, preloaded": preloaded(library),
        "memweir, by the program that packages install": launched(
            library.with_name("memweir"), library
        ),
        "memweir, by scripts/memweir": launched(ROOT / "scripts/memweir", library),
        "jemalloc, preloaded": preloaded(need("jemalloc")),
    }
    print("\nStart-up")
    for title, field, unit, command in FIGURES:
        contenders = {
            name: partial(measure, [program, "25", *start, *command])
            for name, start in starts.items()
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
