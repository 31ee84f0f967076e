"""Each of CPython's own tests ends the same way with and without memweir."""

import os
import warnings
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest

SUITES = [
    "test_ctypes",
    "test_mmap",
    "test_threading",
    "test_subprocess",
    "test_multiprocessing_fork",
    "test_faulthandler",
    "test_signal",
]
# These also run under --guard.
GUARDED = ("test_subprocess", "test_multiprocessing_fork", "test_faulthandler", "test_signal")
SIDES = {"plain": False, "default": True, "guard": ["--guard"]}
# multiprocessing repeats its tests of processes with managers and with threads, for as long again.
LEFT_OUT = ["--ignore", "WithManagerTest*", "--ignore", "WithThreadsTest*"]
if os.environ.get("MEMWEIR_TEST_FULL"):
    LEFT_OUT = []
    SUITES += [
        "test_multiprocessing_forkserver",
        "test_multiprocessing_spawn",
        "test_multiprocessing_main_handling",
    ]


def outcomes(clients, folder, arguments, memweir):
    report = folder / "report.xml"
    command = [clients.deps / "cpython/python", "-m", "test", "--junit-xml", report, *LEFT_OUT]
    command += arguments
    result = clients.run(command, memweir=memweir, cwd=folder, check=False, timeout=900)
    assert report.exists(), result.stdout + result.stderr
    assert "memweir:" not in result.stdout + result.stderr, result.stdout + result.stderr
    kinds = ("skipped", "failure", "error")
    return {
        case.get("name"): next((kind for kind in kinds if case.find(kind) is not None), "passed")
        for case in ElementTree.parse(report).iter("testcase")
    }


@pytest.fixture(scope="module")
def runs(request, clients, tmp_path_factory):
    """Starts all the selected suites at once, since they mostly sleep."""
    if not (clients.deps / "cpython").exists():
        pytest.skip("the distribution's Python test suite could not be fetched")
    users = (item for item in request.session.items if "runs" in item.fixturenames)
    selected = {item.callspec.params["suite"] for item in users}
    with ThreadPoolExecutor(3 * len(selected)) as pool:
        yield {
            suite: {
                side: pool.submit(outcomes, clients, tmp_path_factory.mktemp(suite), [suite], flags)
                for side, flags in SIDES.items()
                if side != "guard" or suite in GUARDED
            }
            for suite in selected
        }


@pytest.mark.parametrize(
    ("suite", "side"), [*((s, "default") for s in SUITES), *((s, "guard") for s in GUARDED)]
)
def test_a_suite_has_the_same_outcomes(clients, runs, tmp_path_factory, suite, side):
    plain, tuned = (dict(runs[suite][each].result()) for each in ("plain", side))
    assert list(plain.values()).count("passed") > len(plain) / 2

    # Some of these tests depend on timing. One that differs runs again, on both sides.
    differing = [name for name in sorted(plain) if tuned.get(name) != plain[name]]
    assert len(differing) <= 5, differing
    for name in differing:
        warnings.warn(f"{name}: {plain[name]}, with memweir {tuned.get(name)}", stacklevel=1)
        for results, memweir in ((plain, False), (tuned, SIDES[side])):
            folder = tmp_path_factory.mktemp(suite)
            results.update(outcomes(clients, folder, [suite, "--match", name], memweir))
    assert tuned == plain
