"""The runner's verdicts, skips and time limits."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

# A case's script goes on differently under memweir.
DEFAULTS_ONLY = "OPTION_SETS = OPTION_SETS[:1]"
UNDER_MEMWEIR = 'if [ -n "$LD_PRELOAD" ]; then {}; else {}; fi'


def wait_until(condition):
    end = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.02)


def is_gone(pid_file):
    try:
        return ") Z " in Path(f"/proc/{int(pid_file.read_text())}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_no_gpu_counts_as_skipped_in_the_totals(bundle, run, paths):
    result = bundle.run(SIMGPU_DEVICES=0)
    totals = run(sys.executable, paths.root / "scripts/lib/totals.py", bundle.folder.parent)

    assert "GPU suite skipped: NVIDIA's driver sees no GPU" in result.stdout
    assert len(result.verdicts) > 60
    assert totals.stdout == f"0 passed, 0 failed, {len(result.verdicts)} skipped\n"


def test_no_driver_is_a_skip(bundle, tmp_path):
    (tmp_path / "libcuda.so.1").touch()

    assert (
        "skipped: NVIDIA's driver is not installed" in bundle.run(LD_LIBRARY_PATH=tmp_path).stdout
    )


def test_a_broken_driver_is_a_failure(bundle):
    result = bundle.run(status=1, SIMGPU_FAIL="cuInit:0:803")

    assert "cuInit failed with CUDA error 803" in result.stdout


def test_a_missing_framework_is_named(bundle):
    python = bundle.folder / "bare-python"
    python.write_text('#!/bin/sh\nexec python3 -S "$@"\n')
    python.chmod(0o755)
    bundle.edit_table("CASES = [framework(c.name, False) for c in CASES if c.group == 'framework']")
    bundle.edit_table(DEFAULTS_ONLY)

    verdicts = bundle.run("--python", python).verdicts
    assert len(verdicts) >= 10
    for name, verdict in verdicts.items():
        assert verdict.startswith(f"skipped: {name.split('_')[0]} is not installed")


@pytest.mark.parametrize(
    "script, reason",
    [
        ("echo result 2; echo hits 1", "result 1 is '2', but '1' without memweir"),
        ("echo hits 1", "result 1 is 'nothing', but '1' without memweir"),
        ("echo result 1; echo hits 0", "the cache served no allocation"),
        ("echo result 1", "memweir was not loaded"),
        ("echo skip shy; exit 77", "skipped only under memweir: shy"),
        ("exit 77", "exit status 77"),
        (r"printf '<\033\377'; kill -9 $$", "ended by signal 9"),
    ],
)
def test_what_fails_under_memweir(bundle, script, reason):
    bundle.replace("driver_cases", UNDER_MEMWEIR.format(script, "echo result 1"))
    verdicts = bundle.run("late_write", status=1).verdicts

    assert verdicts["late_write [plain]"] == "passed"
    assert verdicts["late_write [default]"] == f"failure: {reason}"


def test_a_ratio_is_memweir_over_the_plain_run(bundle):
    ours = "echo time w cudaMalloc 50; echo time w CUB 1; echo hits 1"
    theirs = "echo time w cudaMalloc 1000; echo time w CUB 25"
    bundle.replace("timings", UNDER_MEMWEIR.format(ours, theirs))
    output = bundle.run("timing").stdout

    assert "0.050x cudaMalloc" in output
    assert "2.000x CUB" in output


def test_the_callers_own_memweir_stays_out(bundle):
    outer = {"LD_PRELOAD": bundle.folder.parent / "libmemweir.so", "MEMWEIR_ARENA": "off"}
    outer["LD_PRELOAD"].symlink_to(bundle.folder / "bin/libmemweir.so")
    bundle.edit_table(DEFAULTS_ONLY)
    bundle.run("late_write", **outer)

    assert (bundle.folder.parent / "report.xml").read_text().count("hits ") == 1


def test_a_stuck_case_is_stopped_with_its_children(bundle, tmp_path):
    stuck = f"sleep 100 & echo $! >{tmp_path}/pid; wait"
    bundle.replace("driver_cases", UNDER_MEMWEIR.format("echo hits 1", stuck))
    bundle.edit_table("CASES = [Case('data', 'stuck', seconds=2)]")
    verdicts = bundle.run(status=1).verdicts

    assert verdicts["stuck [plain]"] == "failure: stopped after 2 s"
    assert verdicts["stuck [default]"] == "passed"
    wait_until(lambda: is_gone(tmp_path / "pid"))


def test_the_deadline_fails_what_it_cuts_off(bundle):
    bundle.replace("driver_cases", "exec sleep 100")
    verdicts = bundle.run("--deadline", 3, "late_write", "reset", status=1).verdicts

    assert verdicts["late_write [plain]"].startswith("failure: stopped after")
    assert verdicts["reset [default]"] == "failure: not run: the deadline of 3 s has passed"


def test_ending_the_runner_ends_the_case(bundle, tmp_path):
    pid = tmp_path / "pid"
    bundle.replace("driver_cases", f"echo $$ >{pid}; exec sleep 100")
    with subprocess.Popen([bundle.folder / "run", "late_write"], env=bundle.env) as runner:
        wait_until(lambda: pid.exists() and pid.read_text())
        runner.terminate()

    assert runner.returncode == 128 + signal.SIGTERM
    assert is_gone(pid)


def test_a_run_that_is_killed_leaves_its_results_and_resumes(bundle, tmp_path):
    log, results = tmp_path / "log", tmp_path / "results"
    bundle.edit_table(DEFAULTS_ONLY)
    script = f"echo $1 >>{log}; echo hits 1"
    bundle.replace("driver_cases", f'{script}; [ "$1" != reset ] || kill -9 $PPID')
    arguments = ["--results", results, "late_write", "reset"]
    assert subprocess.call([bundle.folder / "run", *arguments], env=bundle.env) == -signal.SIGKILL
    with results.open("a") as file:
        file.write('{"run": "cut sho')
    bundle.replace("driver_cases", script)

    assert set(bundle.run(*arguments).verdicts.values()) == {"passed"}
    assert log.read_text().split() == ["late_write"] * 2 + ["reset"] * 3
    assert "holds something else" in bundle.run("--results", log, status=2).stderr
    assert log.read_text().startswith("late_write")


def test_a_card_in_use_is_not_filled(bundle):
    bundle.edit_table(DEFAULTS_ONLY)
    verdicts = bundle.run("out_of_memory", "launch_retry", SIMGPU_CONTEXT_COST="4G").verdicts

    assert set(verdicts.values()) == {"skipped: it fills the card, and another process is using it"}


def test_option_sets(bundle):
    bundle.edit_table(
        "OPTION_SETS = [OptionSet('off', ('--arena=off',)), OptionSet('spill', ('--spill',)),"
        " OptionSet('picky', (), skips={'out_of_memory': 'no'}),"
        " OptionSet('elsewhere', (), groups=('timing',))]"
    )
    verdicts = bundle.run("out_of_memory", status=1).verdicts

    assert "pin much of the host" in verdicts.pop("out_of_memory [spill]")
    assert verdicts == {
        "out_of_memory [plain]": "passed",
        "out_of_memory [off]": "failure: the cache served no allocation",
        "out_of_memory [picky]": "skipped: no",
    }


@pytest.mark.parametrize(
    "arguments, message",
    [(["ipx"], "no case or group is named 'ipx'"), (["--deadline=0"], "at least 1 second")],
)
def test_bad_arguments(bundle, arguments, message):
    assert message in bundle.run(*arguments, status=2).stderr


def test_a_bundle_over_the_limit_is_refused(run, paths, tmp_path):
    extra = paths.root / "build/gpu-suite/bin/too-large"
    try:
        with extra.open("wb") as file:
            file.truncate(60 << 20)
        result = run(paths.root / "scripts/gpu-bundle", tmp_path / "bundle.tar.gz", status=1)
    finally:
        extra.unlink()

    assert "must stay under 60" in result.stderr
    assert not (tmp_path / "bundle.tar.gz").exists()
