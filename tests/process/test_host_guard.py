"""--guard names a mistake once, and changes nothing else."""

import re
import signal
import sys

import pytest

MADE, DROPPED = r"allocated by: native code make_block", r"freed by: +native code drop_block"
TOUCH = r"in: +native code touch"


@pytest.fixture
def scenario(memweir, paths):
    return lambda flag, name, **more: memweir(
        flag, paths.programs / "host_corruption", name, **more
    )


@pytest.mark.parametrize(
    ("flag", "name", "facts"),
    [
        ("--guard=all", "use_after_free", ["use after free: .* 100 bytes", TOUCH, MADE, DROPPED]),
        ("--guard", "use_after_free_for_a_while", ["use after free", TOUCH, MADE, DROPPED]),
        ("--guard=all", "overflow", ["heap overflow: .* of 96 bytes", TOUCH, MADE]),
        ("--guard=all", "overflow_by_one", ["heap overflow: .* of 99 bytes", MADE]),
        ("--guard=all", "late_double_free", ["already free", MADE, DROPPED]),
        ("--guard=all", "many_blocks_and_then_a_mistake", ["has room for", "overflow", MADE]),
    ],
)
def test_a_mistake_is_named_once_and_the_program_goes_on(scenario, flag, name, facts):
    said = scenario(flag, name).stderr

    assert [len(re.findall(fact, said)) for fact in facts] == [1] * len(facts), said


@pytest.mark.parametrize("name", ["null_pointer", "null_pointer_under_a_handler"])
def test_a_plain_fault_blames_no_block(scenario, name):
    result = scenario("--guard", name, status=-signal.SIGSEGV)

    assert re.search(f"SIGSEGV.*\n.*{TOUCH}.*\n.*a null pointer", result.stderr), result.stderr
    assert result.stdout == ("handled\n" if "handler" in name else "")


def test_a_handler_that_resumes_has_its_own_mask_and_sees_no_stranger(scenario):
    assert scenario("--guard", "faults_on_purpose").stderr == ""


@pytest.mark.parametrize("words", [["--guard"], ["--guard", "all"], ["--guard=on"]])
def test_the_flag_may_stand_alone(memweir, words):
    assert re.search(r"guard: \d+ blocks", memweir(*words, "--stats", "true").stderr)


def test_a_bad_free_names_each_python_line(memweir):
    script = "from ctypes import *\nfree = CDLL(None).free\nfree(c_void_p(16))\nfree(c_void_p(16))"
    said = memweir(sys.executable, "-c", script).stderr

    assert re.findall(r"under Python line <string>:(\d)", said) == ["3", "4"]
