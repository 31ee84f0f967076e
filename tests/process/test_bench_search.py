"""The search's programs follow from the seed, shrink, and run under memweir."""

import sys

from support import ROOT

sys.path.append(str(ROOT / "tests/bench"))
from generate import Phase, make, shrink, text


def test_a_seed_gives_the_same_programs_in_any_process(run):
    script = "from generate import *; print(*(text(make(7, i)) for i in range(50)), sep='\\n')"
    programs = run(sys.executable, "-c", script, cwd=ROOT / "tests/bench").stdout.splitlines()
    assert programs == [text(make(7, index)) for index in range(50)]
    assert len({*programs, text(make(8, 0))}) == 51


def test_shrinking_keeps_only_what_the_fault_needs():
    def fails(program):
        return any(p.via == "calloc" and p.blocks >= 10 and p.size[0] >= 1024 for p in program)

    program = (Phase((8, 64)), Phase((2048, 4096), blocks=80, threads=4, via="calloc", idle=5))
    assert text(shrink(program, fails, 40)) == "size=1K blocks=10 via=calloc"


def test_programs_run_under_memweir(memweir, paths):
    for index in range(4):
        assert "libmemweir" in memweir(paths.programs / "interpret", text(make(0, index))).stdout
