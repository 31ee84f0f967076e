"""The writing of --record. Reading it has its own tests."""

import os
import re
import signal
import stat
import subprocess
import sys

import pytest

SMALL = {"SIMGPU_MEMORY": "1G"}
GROW = "import os; os.chdir('/'); kept = bytearray(100 << 20)"


@pytest.mark.usefixtures("needs_no_link")
def test_a_healthy_run_without_it_leaves_nothing(on_sim, paths, tmp_path):
    (tmp_path / "work").mkdir()
    command = [paths.launcher, paths.programs / "gpu_neighbour", "steady_loop"]
    places = dict.fromkeys(("TMPDIR", "HOME", "XDG_RUNTIME_DIR"), tmp_path / "work")

    assert on_sim(*command, cwd=tmp_path / "work", env=places).stderr == ""
    assert not list((tmp_path / "work").iterdir())


def test_the_file_is_private_and_named_by_host_rank_and_pid(memweir, tmp_path):
    result = memweir("--record=new/folder", "sh", "-c", "echo $$", cwd=tmp_path, env={"RANK": 7})
    [record] = (tmp_path / "new/folder").iterdir()

    name = rf"{re.escape(os.uname().nodename)}-rank7-pid{result.stdout.strip()}-\w{{8}}\.mwr"
    assert re.fullmatch(name, record.name)
    assert stat.S_IMODE(record.stat().st_mode) == 0o600
    assert stat.S_IMODE(record.parent.stat().st_mode) == 0o700


def test_workers_get_a_file_and_small_helpers_do_not(memweir, tmp_path):
    script = 'for i in 1 2 3 4 5; do ls >/dev/null; done; cd /; "$0" -c "$1"; "$0" -c "$1"; :'
    memweir("--record=records", "sh", "-c", script, sys.executable, GROW, cwd=tmp_path)

    assert len(list((tmp_path / "records").iterdir())) == 3


def test_it_adds_no_thread_to_a_process_without_a_gpu(memweir, tmp_path):
    script = GROW + "; print(len(os.listdir('/proc/self/task')))"

    assert memweir(f"--record={tmp_path}", sys.executable, "-c", script).stdout == "1\n"


def test_a_failure_outlasts_sigkill(on_sim, memweir, paths, tmp_path):
    command = [paths.launcher, f"--record={tmp_path}/r", paths.programs / "gpu_failure", "killed"]
    on_sim(*command, env=SMALL, status=-signal.SIGKILL)

    assert "200.0 MiB was refused" in memweir("report", tmp_path / "r").stdout


def test_the_size_is_bounded(on_sim, paths, tmp_path):
    command = [paths.programs / "gpu_failure", "many_retries"]
    result = on_sim(paths.launcher, f"--record={tmp_path}/r", *command, env=SMALL)
    [record] = (tmp_path / "r").iterdir()

    assert result.sim["calls"]["cuMemAlloc"] > 3000
    assert record.stat().st_size < 64 << 10


@pytest.mark.parametrize(
    ("folder", "before", "reason"),
    [
        ("file/records", ":", "it is not a folder"),
        ("/proc/records", ":", "the folder cannot be made"),
        ("records", "ulimit -f 0", "ulimit -f is too low"),
    ],
)
def test_an_unwritable_folder_gives_one_warning(run, paths, tmp_path, folder, before, reason):
    (tmp_path / "file").touch()
    command = [paths.launcher, f"--record={folder}", sys.executable, "-c", GROW + "; print('done')"]
    result = run("sh", "-c", f'{before}; exec "$@"', "sh", *command, cwd=tmp_path)

    assert result.stdout == "done\n"
    assert re.fullmatch(
        f"memweir: cannot write .*{folder}: {reason}. The job goes on.\n", result.stderr
    )


def test_a_full_disk_gives_one_warning_and_keeps_the_last_record(run, paths, tmp_path):
    private = ["unshare", "--user", "--map-root-user", "--mount"]
    mount = f"mount -t tmpfs -o size=64k none '{tmp_path}'"
    if subprocess.run([*private, "sh", "-c", mount], capture_output=True, check=False).returncode:
        pytest.skip("cannot mount a small file system here")
    job = f"import os; os.system('cat /dev/zero >filler 2>&-'); {GROW}; print('done')"
    script = (
        f'{mount} && cd "{tmp_path}" && "$0" --record=r "$1" -c "$2" && "$0" report r && ls -A r'
    )
    result = run(*private, "sh", "-c", script, paths.launcher, sys.executable, job)

    assert result.stderr.count("memweir:") == result.stderr.count("the disk is full") == 1
    assert result.stdout.startswith("done\n")
    assert ".new" not in result.stdout
