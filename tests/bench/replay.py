"""Reads allocation traces, and replays them in a real process on the simulated GPU."""

import gzip
import json
import lzma
import os
import subprocess
from dataclasses import dataclass
from functools import cached_property

from harness import TUNING, BenchError

MIB = 1 << 20
OPENERS = {".trace": open, ".trace.xz": lzma.open, ".trace.gz": gzip.open}


@dataclass
class Trace:
    """An event is (block, bytes) for an allocation and (block, 0) for a free."""

    name: str
    events: list

    @cached_property
    def peak_live(self):
        sizes, live, peak = {}, 0, 0
        for block, size in self.events:
            live += size or -sizes[block]
            sizes[block] = size
            peak = max(peak, live)
        return peak

    @cached_property
    def text(self):
        return "".join(f"a {b} {size}\n" if size else f"f {b}\n" for b, size in self.events)

    @property
    def bound(self):
        """The most that the default arena may take from the card."""
        return self.peak_live + max(self.peak_live // 2, 256 * MIB)


def parse(name, lines):
    events, live = [], {}
    for number, line in enumerate(lines, 1):
        words = line.partition("#")[0].split()
        if len(words) == 3 and words[0] == "a" and words[2].isdecimal() and len(words[2]) < 20:
            if words[1] in live:
                raise BenchError(f"{name!r}, line {number}: that ID is already allocated")
            # A request for no bytes makes no block.
            live[words[1]] = len(events) if int(words[2]) else None
            events += [(len(events), int(words[2]))] if int(words[2]) else []
        elif len(words) == 2 and words[0] == "f":
            if words[1] not in live:
                raise BenchError(f"{name!r}, line {number}: that ID is not allocated")
            block = live.pop(words[1])
            events += [] if block is None else [(block, 0)]
        elif words:
            raise BenchError(f"{name!r}, line {number}: expected 'a ID BYTES' or 'f ID'")
    if not events:
        raise BenchError(f"{name!r} allocates nothing")
    return Trace(name, events)


def read_folder(folder):
    traces = []
    try:
        for path in sorted(folder.iterdir()):
            for suffix, opener in OPENERS.items():
                if path.name.endswith(suffix):
                    with opener(path, "rt", errors="replace") as lines:
                        traces.append(parse(path.name.removesuffix(suffix), lines))
    except (OSError, EOFError, lzma.LZMAError) as error:
        raise BenchError(f"cannot read the traces in {str(folder)!r}: {error}") from error
    if not traces:
        raise BenchError(f"{str(folder)!r} has no file named *{', *'.join(OPENERS)}")
    return traces


@dataclass
class Outcome:
    served: float  # the share of the second half's requests that made no driver call
    footprint: int
    completed: bool


def replay(trace, command, simulator, card=None):
    """`command` runs the program built from replay.c, and `simulator` is libcuda's folder."""
    environment = {
        name: text
        for name, text in os.environ.items()
        if not name.startswith((*TUNING, "SIMGPU_", "CUDA_VISIBLE"))
    }
    card = card or max(8192 * MIB, 4 * trace.bound)
    environment |= {"LD_LIBRARY_PATH": ".", "SIMGPU_MEMORY": str(card)}
    result = subprocess.run(
        command, input=trace.text, env=environment, cwd=simulator, capture_output=True, text=True
    )
    if result.returncode:
        raise BenchError(f"{trace.name!r} ended with status {result.returncode}: {result.stderr}")
    report = json.loads(result.stdout)
    late = report["served"][len(report["served"]) // 2 :]
    return Outcome(late.count("1") / len(late), report["footprint"], report["completed"])


def tight_card(needed, percent=1.0):
    return int(needed * (1 + percent / 100)) + 16 * MIB
