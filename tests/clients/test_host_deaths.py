"""A real DataLoader runs out of a cgroup like Slurm's, and of /dev/shm."""

import os
import sys

import pytest

PROGRAM = "dying_loader.py"
RUNS = int(os.environ.get("MEMWEIR_TEST_DEATHS", "1"))


@pytest.fixture
def loader(clients, paths):
    def loader(script, argument, mode):
        job = [
            paths.launcher,
            clients.deps / "clients/bin/python",
            clients.programs / PROGRAM,
            mode,
        ]
        return clients.run([*script, argument, *job], memweir=False, check=False).stderr

    return loader


def test_a_leak_in_the_dataset_is_named(clients, loader, paths):
    sys.path.insert(0, str(paths.root / "tests/process"))
    from support import memory_cgroup

    # Slurm's limit is on a group above the task's, and it kills what is left when the task ends.
    script = 'sh -c \'echo $$ >"$0" && exec "$@"\' "$0" "$@"; xargs -r kill -9 <"$0"'
    named = 0
    for _ in range(RUNS):
        with memory_cgroup(900 << 10, leaf="task_0") as task:
            said = loader(["sh", "-c", script], task / "cgroup.procs", "leak")
        named += "900.0 MiB for the job's cgroup" in said and clients.line(PROGRAM, "leak") in said
    print(f"{named} of {RUNS}")
    assert named >= RUNS - RUNS // 20, said


def test_a_full_dev_shm_is_named(clients, loader):
    script = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=16m tmpfs "$0" && exec "$@"']
    if clients.run([*script, "/dev/shm", "true"], memweir=False, check=False).returncode:
        pytest.skip("cannot make a mount namespace")

    assert "memweir: /dev/shm is full" in loader(script, "/dev/shm", "shared")
