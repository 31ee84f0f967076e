"""A job that runs out of host memory is told why, and any other is told nothing."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import SOURCES, memory_cgroup

JOBS = SOURCES / "host_jobs.py"
ENTER = ["sh", "-c", 'echo $$ >"$0" && exec "$@"']
KILLED = (-9, 137)


def line(marker):
    lines = JOBS.read_text().splitlines()
    number = next(n for n, text in enumerate(lines, 1) if text.endswith(f"# line: {marker}"))
    return f"Python line {JOBS}:{number} in "


@pytest.fixture
def job(run, paths):
    def job(*words, before=(), options=()):
        result = run(*before, paths.launcher, *options, sys.executable, JOBS, *words, status=None)
        result.rows = dict(re.findall(r"^memweir: {3}([a-z ]+): +(.*)", result.stderr, re.M))
        return result

    return job


@pytest.fixture
def limited(job):
    with memory_cgroup() as cgroup:

        def limited(*words, before=(), **more):
            return job(*words, before=[*ENTER, cgroup / "cgroup.procs", *before], **more)

        yield limited


def needs(run, *command):
    if run(*command, "true", status=None).returncode:
        pytest.skip(f"{command[0]} is not allowed here")
    return command


@pytest.mark.parametrize(
    ("name", "diagnosis", "marker"),
    [
        ("growth", "many blocks are kept", "growth"),
        ("objects", "many blocks .* of Python objects", "objects"),
        ("spike", "one block of 600.0 MiB", "spike"),
        ("beside_a_sparse_table", "many blocks are kept", "growth"),
    ],
)
def test_a_kill_names_the_limit_and_the_line(limited, name, diagnosis, marker):
    result = limited(name)

    assert result.returncode in KILLED and result.stderr.count("the kernel killed") == 1
    assert result.rows["the limit"] == "256.0 MiB for the job's cgroup"
    assert re.match(diagnosis, result.rows["diagnosis"]), result.stderr
    assert line(marker) in result.rows["diagnosis"]


def test_a_worker_is_named_while_its_parent_lives(limited):
    result = limited("worker")

    assert result.returncode == 0 and f"(pid {result.stdout.strip()})" in result.stderr
    assert line("growth") in result.rows["diagnosis"]


def test_copy_on_write(limited):
    result = limited("copies")

    assert re.search(r"diagnosis: +copy-on-write: \d forked workers", result.stderr), result.stderr
    assert line("copies") in result.rows["top holders"]


def test_the_first_process_of_a_container(run, limited):
    """Its death takes the watcher too, so this is a race, which a busy machine may lose."""
    unshare = needs(run, "unshare", "--pid", "--fork", "--mount-proc")

    assert any("(pid 1)" in limited("growth", before=unshare).stderr for _ in range(5))


@pytest.mark.parametrize("name", ["healthy", "killed_by_a_user"])
def test_nothing_is_said_without_a_kill_for_memory(limited, name):
    result = limited(name)

    assert (result.stdout, result.stderr) == ("", "")


def test_it_can_be_turned_off(limited, job):
    assert limited("growth", options=["--host-watch=off"]).stderr == ""
    said = job("addresses_and_recovery", options=["--host-watch=off", "--stats"]).stderr
    assert "host watch off: --host-watch=off" in said


def test_the_watcher_does_not_hold_a_pipe_that_the_job_has_left(paths):
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with memory_cgroup() as cgroup:
        command = [*ENTER, cgroup / "cgroup.procs", paths.launcher, sys.executable, JOBS]
        with subprocess.Popen([*command, "leaves_its_pipe"], **pipes) as process:
            subprocess.run(["cat"], stdin=process.stderr, timeout=30, check=True)
            assert process.poll() is None


def test_an_address_limit_is_named_only_if_the_job_ends_badly(job):
    result = job("addresses")

    assert result.returncode == 1 and "400.0 MiB of addresses, by ulimit -v" in result.stderr
    assert line("growth") in result.rows["diagnosis"]
    assert job("addresses_and_recovery").stderr == ""


def test_too_many_mappings(job):
    most = int(Path("/proc/sys/vm/max_map_count").read_text())
    if most > 300000:
        pytest.skip("vm.max_map_count is too high to reach quickly")
    rows = job("mappings").rows

    assert rows["the limit"] == f"{most} mappings, by vm.max_map_count"
    assert line("mappings") in rows["diagnosis"]


@pytest.mark.parametrize(("way", "status"), [("fallocate", 1), ("touch", -7)])
def test_a_full_dev_shm(run, job, way, status):
    mount = 'mount -t tmpfs -o size=16m tmpfs /dev/shm && exec "$@"'
    result = job("shared_folder", way, before=needs(run, "unshare", "-rm", "sh", "-c", mount, "sh"))

    assert result.returncode == status and result.stderr.count("/dev/shm is full") == 1
    assert result.rows["the limit"].startswith("16.0 MiB")
    assert line("shared") in result.rows["top holders"]


def test_a_vfork_child_leaves_the_handlers_of_its_parent_alone(job):
    assert job("handlers_survive_a_vfork").stdout == "handled\n"


def test_each_view_has_the_holders_within_15_percent(memweir, paths, tmp_path):
    command = [paths.launcher, "--stats", f"--record={tmp_path}", sys.executable, JOBS, "mixture"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as process:
        process.stdout.readline()
        top = memweir("top", "--once").stdout
        stats = process.communicate(timeout=60)[1]
    (record,) = json.loads(memweir("report", "--json", tmp_path).stdout)["processes"]
    holders = record["host_memory"]["holders"]
    page = memweir("report", "--html", tmp_path).stdout

    assert re.search(rf"\b{process.pid} .*\n +host +about .* {JOBS}:", top), top
    for marker in ("small", "large", "tiny"):
        size = sum(
            holder["bytes_at_peak"]
            for holder in holders
            if line(marker) == f"Python line {holder['file']}:{holder['line']} in "
        )
        assert size == pytest.approx(60 << 20, rel=0.15), holders
        assert line(marker) in stats and line(marker) in page
