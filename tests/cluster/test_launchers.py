"""torchrun, Open MPI and Jupyter, without Slurm."""

import re
from pathlib import Path

import manual
import pytest
from machine import require

RECORD = {"MEMWEIR_RECORD": "records"}
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": 1,
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1,
    "OMPI_MCA_rmaps_base_oversubscribe": 1,
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_plm_rsh_agent": "false",  # ssh may be missing, and no rank is remote
}


def speakers(text, words):
    return re.findall(rf"^memweir: \[rank (\d+)] .*{words}", text, re.MULTILINE)


@pytest.mark.parametrize(
    ("launcher", "recorded"), [("torchrun", 5), ("torchrun, itself without memweir", 4)]
)
def test_torchrun(job, torch_env, launcher, recorded):
    job.use("train.py")

    result = job.shell(manual.command(launcher), env=torch_env | RECORD)

    assert "memweir:" not in result.stderr
    assert len(job.assert_healthy("records", total=6)["processes"]) == recorded


def test_torchrun_says_a_notice_four_times_in_each_launch(job):
    command = "torchrun --nproc-per-node=12 --no-python memweir --record=/proc/records true"

    for _ in range(2):
        assert len(speakers(job.shell(command).stderr, "cannot write the record")) == 4


def test_open_mpi(job):
    require("openmpi-bin", "mpirun", "ompi_info")
    job.use("mpi.py")

    result = job.shell(manual.command("Open MPI"), env=OPEN_MPI | RECORD)

    assert "memweir:" not in result.stderr
    job.assert_healthy("records", total=6)


def test_open_mpi_says_a_notice_four_times_in_each_launch(job):
    require("openmpi-bin", "mpirun", "ompi_info")

    for _ in range(2):
        result = job.shell("mpirun -n 12 memweir --record=/proc/records true", env=OPEN_MPI)
        assert len(speakers(result.stderr, "cannot write the record")) == 4


def test_the_jupyter_recipe(job, torch_env):
    job.shell(manual.recipe("Jupyter"))

    driver = Path(__file__).parent / "programs/kernel.py"
    shown = job.machine.run("python", driver, env=torch_env).stdout

    assert "memweir: GPU 0 is out of memory: 2.0 GiB was refused" in shown
    assert re.search(r"asked by: +Python line .*:2 in ", shown)
    assert shown.endswith("alive\n")
    job.shell("echo y | jupyter kernelspec remove memweir")
    assert "Python (memweir)" not in job.shell("jupyter kernelspec list --json").stdout
