"""A bad free is dropped and explained, and a valid one never is."""

import signal

import pytest
from support import same_with_memweir, scenarios

KIB, MIB = 1 << 10, 1 << 20

FOREIGN = [
    ("static_data", 0, "static data"),
    ("static_data", 3, "static data"),
    ("literal", 0, "static data"),
    ("stack", 0, "the stack"),
    ("stack", 8, "the stack"),
    ("mapped", 0, "no allocator"),
    ("unmapped", 0, "no allocator"),
    *(("address", value, "no allocator") for value in (1, 16, 1 << 47, 1 << 63, 2**64 - 16)),
    ("address", 0xDEADBEEFDEADBEE0, "no allocator"),
    *(("tagged", bit, "no allocator") for bit in (47, 48, 56, 63)),
]
INTERIOR = [
    (size, offset)
    for size in (16, 48, 1000, 12 * KIB, 16 * KIB, 100 * KIB, 20 * MIB)
    for offset in sorted({1, 8, 16, 4096, size // 2, size - 1})
    if offset < size
]
FREED = [
    *(
        (kind, size)
        for kind in ("freed", "freed_long_ago", "freed_and_trimmed", "freed_by_another_thread")
        for size in (8, 1000, 20 * KIB, MIB, 20 * MIB)
    ),
    *(("freed_and_overwritten", size) for size in (16, 1000, 20 * KIB)),
    *(("freed_by_realloc", size) for size in (16, 1000)),
]

each_call = pytest.mark.parametrize("call", ["free", "realloc"])


@pytest.fixture
def misuse(memweir, paths):
    def misuse(call, kind, size=100, offset=0, options=(), status=0):
        program = paths.programs / "host_bad_free"
        result = memweir(*options, program, call, kind, size, offset, status=status)
        assert result.stdout == ("" if status else "sound\n")
        return result.stderr

    return misuse


def assert_one_report(report, call, *any_of):
    lines = report.splitlines()
    assert report.startswith(f"memweir: bad {call}")
    assert report.count("memweir: bad ") == 1
    assert len(lines) <= 6 and all(line.startswith("memweir:") for line in lines)
    assert "libhost_plugin.so" in report
    assert ("plugin_release" if call == "free" else "plugin_resize") in report
    assert any(phrase in report for phrase in any_of)


@each_call
@pytest.mark.parametrize(("kind", "offset", "phrase"), FOREIGN)
def test_memory_of_no_allocator_is_left_alone(misuse, call, kind, offset, phrase):
    assert_one_report(misuse(call, kind, offset=offset), call, phrase)


@each_call
@pytest.mark.parametrize(("size", "offset"), INTERIOR)
def test_an_interior_pointer_leaves_its_block_alive(misuse, call, size, offset):
    assert_one_report(misuse(call, "interior", size, offset), call, "bytes inside a")


@each_call
@pytest.mark.parametrize(("kind", "size"), FREED)
def test_a_block_is_not_freed_twice(misuse, call, kind, size):
    # Pages that went back to the system no longer belong to an allocator.
    may_be_unmapped = kind == "freed_and_trimmed" or size >= MIB
    phrases = ["already free", "no allocator"] if may_be_unmapped else ["already free"]
    assert_one_report(misuse(call, kind, size), call, *phrases)


def test_each_call_site_is_reported_once(misuse):
    report = misuse("free", "two_sites")
    assert report.count("memweir: bad free") == 2
    assert "libhost_plugin.so" in report and "host_bad_free" in report


@each_call
@pytest.mark.parametrize("kind", ["static_data", "interior", "freed"])
def test_abort_ends_the_program_after_the_report(misuse, call, kind):
    report = misuse(call, kind, offset=16, options=["--bad-free=abort"], status=-signal.SIGABRT)
    assert_one_report(report, call, "static data", "bytes inside a", "already free")


@each_call
@pytest.mark.parametrize("kind", ["static_data", "interior", "freed"])
def test_quiet_drops_it_without_a_word(misuse, call, kind):
    assert misuse(call, kind, offset=16, options=["--bad-free=quiet"]) == ""


@pytest.mark.parametrize("kind", ["interior", "freed"])
def test_glibc_still_aborts_when_the_host_is_off(misuse, kind):
    report = misuse("free", kind, offset=16, options=["--host=off"], status=-signal.SIGABRT)
    assert "memweir" not in report


@pytest.mark.parametrize("scenario", scenarios("host_valid_free.c"))
def test_a_valid_free_is_never_dropped(run, paths, scenario):
    same_with_memweir(run, paths, paths.programs / "host_valid_free", scenario)
