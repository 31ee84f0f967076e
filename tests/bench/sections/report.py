"""How memweir report grows with the number of ranks, on made-up records."""

import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

from harness import ROOT, build, interleave, measure, memweir_library

sys.path.append(str(ROOT / "tests/process"))
import records

ONLY_WHEN_NAMED = True
RANKS = (250, 1000, 4000)
FORMATS = {"text": [], "--html": ["--html"], "--json": ["--json"], "--perfetto": ["--perfetto"]}


def rank_record(rank):
    """Full timelines, 64 holders with full stacks, a failure, and a stray context."""
    rows = [(ms * 100, ms * 30 * records.MIB, records.MIB, records.GIB) for ms in range(512)]
    cards = [records.gpu(0)] + [records.gpu(rank % 8)] * (rank % 8 > 0)
    return records.record(
        rank=rank,
        host=f"node{rank // 8}",
        length=51200,
        gpus=cards,
        failures=[records.failure(ms=51000)],
        host_samples=rows,
        gpu_samples=rows,
        sites=64,
        depth=24,
    )


def run(rounds):
    timer, tool = build("startup", "startup.c"), memweir_library().with_name("memweir")
    with tempfile.TemporaryDirectory() as scratch:
        contenders = {}
        for count in RANKS:
            folder = records.write(Path(scratch) / str(count), *map(rank_record, range(count)))
            for name, options in FORMATS.items():
                command = [tool, "report", folder, "-o", "/dev/null", *options]
                contenders[name, count] = partial(measure, [timer, "1", "", *command])
        samples = interleave(contenders, rounds)
    print(f"\nmemweir report: made-up records of {len(rank_record(1)) >> 10} KiB")
    print(f"\n    {'':<12}" + "".join(f"{f'{count} ranks':>22}" for count in RANKS))
    for name in FORMATS:
        line = f"    {name:<12}"
        for count in RANKS:
            seconds = statistics.median(each["us"] for each in samples[name, count]) / 1e6
            mib = statistics.median(each["peak_kib"] for each in samples[name, count]) / 1024
            line += f"{seconds:>10.2f} s{mib:>6.0f} MiB"
        print(line)
