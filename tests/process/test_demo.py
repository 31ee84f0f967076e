"""scripts/demo tells each story truly."""

import shutil

import pytest


@pytest.fixture(scope="module")
def output(run, paths):
    return run(paths.root / "scripts/demo", env={"MEMWEIR_TEST_BUILD": paths.build}).stdout


def sides(story):
    rows = [line.split("|") for line in story.splitlines() if "|" in line]
    return ("\n".join(row[side] for row in rows) for side in (0, 1))


@pytest.mark.skipif(not shutil.which("c++"), reason="there is no C++ compiler")
def test_the_import_crashes_without_memweir_only(output):
    assert "stand-ins" in output
    without, under = sides(output.split("A job that")[0])
    assert "invalid pointer" in without and "imported torch" not in without
    assert "imported torch" in under and "memweir:" not in under


def test_both_failures_are_explained(output):
    host, gpu = (line for line in output.splitlines() if "diagnosis:" in line)
    assert "blocks are kept" in host and "load_data.py:9 in load" in host
    assert "grow" in gpu and "train.py:11" in gpu


def test_the_job_on_a_shared_gpu_finishes_with_memweir_only(output):
    assert "simulated GPU" in output
    without, under = sides(output.split("A shared GPU")[1])
    assert "out of memory" in without and "finished" not in without
    assert "finished" in under and "out of memory" not in under


def test_it_says_why_it_skips_the_import(run, paths):
    env = {"MEMWEIR_TEST_BUILD": paths.build, "CXX": "no-such-compiler"}
    assert "Skipped: its stand-in" in run(paths.root / "scripts/demo", env=env).stdout
