"""Large blocks, and blocks that other allocators issued."""

import re
from pathlib import Path

import pytest
from support import peer, same_with_memweir, scenarios


@pytest.mark.parametrize("scenario", scenarios("host_large.c"))
def test_the_heap_of_large_blocks(memweir, paths, scenario):
    is_filtered = "Seccomp:\t0" not in Path("/proc/self/status").read_text()
    if is_filtered and scenario == "a_loop_that_has_ended_gives_its_memory_back":
        pytest.skip("under an inherited seccomp filter, a process with one thread gets no timer")
    assert memweir(paths.programs / "host_large", scenario).stderr == ""


def test_a_block_of_glibc_goes_back_to_it(run, memweir, paths):
    program = paths.programs / "host_foreign"
    libc = re.search(r"libc\.so\.6 => (\S+)", run("ldd", program).stdout)[1]
    offset = re.search(r"(\w+) T __libc_malloc\b", run("nm", "-D", libc).stdout)[1]
    assert memweir(program, offset).stderr == ""


@pytest.mark.parametrize(("name", "malloc"), [("tcmalloc", "tc_malloc"), ("mimalloc", "mi_malloc")])
def test_a_block_of_a_displaced_preload_goes_back_to_it(memweir, paths, name, malloc):
    leftover = {"LD_PRELOAD": peer(name)}
    assert memweir(paths.programs / "host_owner", env=leftover).stdout.split()[1] == "112"
    assert memweir(paths.programs / "host_foreign", malloc, env=leftover).stderr == ""


def test_fork_takes_the_list_of_streams_before_the_heap(run, paths):
    same_with_memweir(run, paths, paths.programs / "host_fork_streams")
