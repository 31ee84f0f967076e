"""Jobs of a real Slurm."""

import re

import manual
import pytest
from machine import IS_ROOT

FOUR = "--nodes=2 --ntasks=4 --gpus-per-task=1"


def simulator_settings(machine):
    names = ("LD_LIBRARY_PATH", "PYTHONPATH", "SIMGPU_DEVICES")
    return " ".join(f"{name}='{machine.env[name]}'" for name in names)


def test_one_rank_runs_out_and_the_report_names_it_and_its_line(slurm, job, torch_env):
    job.use("train.py")
    lines = (job.folder / "train.py").read_text().splitlines()
    line = next(n for n, text in enumerate(lines, 1) if text.endswith("# runs out"))
    asked_by = f"asked by:     Python line {job.folder}/train.py:{line} in <module>"

    number = slurm.submit(job.folder, manual.recipe("Slurm"), env=torch_env | {"GREEDY_RANK": 2})

    assert slurm.wait(number) == "FAILED"
    assert f"memweir: [rank 2]   {asked_by}\n" in job.output()
    assert set(re.findall(r"memweir: (.*?]) ", job.output())) == {"[rank 2]"}
    text = job.report(f"run-{number}")
    assert "200.0 MiB was refused to python (rank 2 on node2," in text and asked_by in text
    merged = job.merged(f"run-{number}")
    assert [process["rank"] for process in merged["processes"]] == [0, 1, 2, 3]
    assert [bool(process["failures"]) for process in merged["processes"]] == [0, 0, 1, 0]
    assert (merged["runs"], merged["findings"][0]["kind"]) == (1, "gpu-out-of-memory")
    assert merged["findings"][0]["processes"] == [2]


def test_srun(slurm, job):
    job.use("task.py")
    env = {"MEMWEIR_RECORD": "records", "SLURM_NNODES": 2, "SLURM_NTASKS": 4}

    result = job.shell(manual.command("Slurm"), env=env | {"SLURM_GPUS_PER_TASK": 1})

    assert "memweir" not in result.stderr
    job.assert_healthy("records")


def test_srun_with_export_none(slurm, job):
    job.use("task.py")
    program = '"$(command -v memweir)" --record=records "$(command -v python)" train.py'

    job.shell(f"srun {FOUR} --export=NONE /usr/bin/env {simulator_settings(job.machine)} {program}")

    job.assert_healthy("records")


@pytest.mark.skipif(not IS_ROOT, reason="only as root can slurmd make a login environment")
def test_sbatch_with_export_none(slurm, job):
    job.use("task.py")
    job.shell('mkdir -p venv/bin; ln -s "$(command -v memweir)" "$(command -v python)" venv/bin')
    script = manual.recipe("With `--export=NONE`")
    script = script.replace("\nunset", f"\nexport {simulator_settings(job.machine)}\nunset")

    number = slurm.submit(job.folder, script)

    assert slurm.wait(number) == "COMPLETED", job.output()
    job.assert_healthy(f"run-{number}")


def test_torchrun_on_each_node(slurm, job, torch_env):
    job.use("train.py")
    command = manual.command("torchrun on each Slurm node")
    # The nodes' names are not in /etc/hosts.
    command = command.replace("train.py", "--local-addr=localhost train.py")
    env = torch_env | {"HEAD": "localhost", "MEMWEIR_RECORD": "records"}

    number = slurm.submit(job.folder, f"#!/bin/sh\n{command}\n", "-N2", "--gres=gpu:2", env=env)

    assert slurm.wait(number) == "COMPLETED", job.output()
    job.assert_healthy("records", total=6)


def test_each_step_says_a_notice_four_times_and_the_batch_script_has_no_rank(slurm, job):
    script = "#!/bin/sh\nmemweir absent\nsrun memweir missing\nsrun memweir missing\n"

    assert slurm.wait(slurm.submit(job.folder, script, "--nodes=2", "--ntasks=32")) == "FAILED"

    assert job.output().startswith("memweir: absent: command not found\n")
    ranks = re.findall(r"^memweir: \[rank (\d+)] missing: command", job.output(), re.MULTILINE)
    assert len(ranks) == 8 and ranks.count("0") == 2


def test_a_requeued_job_keeps_the_records_of_both_runs(slurm, job):
    job.use("task.py")
    script = """#!/bin/sh
        srun memweir --record=records python train.py
        [ -n "$SLURM_RESTART_COUNT" ] || { scontrol requeue "$SLURM_JOB_ID"; sleep 300; }
    """

    number = slurm.submit(job.folder, script, *FOUR.split())
    slurm.wait_until(lambda: slurm.state(number) == "PENDING" and any(job.folder.glob("rank-*")))
    # Slurm would wait two minutes. A node refuses a restart in the second in which the job ended.
    job.shell(f"scontrol update job={number} StartTime=now+3")

    assert slurm.wait(number) == "COMPLETED", job.output() + slurm.logs()
    merged = job.merged("records", "--run=all")
    assert [process["rank"] for process in merged["processes"]] == [0, 0, 1, 1, 2, 2, 3, 3]
    assert merged["runs"] == 2


def test_at_the_time_limit_the_handler_runs_and_the_records_are_whole(slurm, overdue):
    job, number = overdue

    assert slurm.wait(number) == "TIMEOUT"

    assert (job.folder / "checkpoint").read_text() == "SIGTERM"
    assert "memweir" not in job.output().replace(str(job.folder), "")
    saved, stopped = job.merged("records")["processes"]
    assert (saved["rank"], saved["exit_status"]) == (0, 0)
    assert (stopped["rank"], stopped["exit_status"]) == (1, None)
    for process in (saved, stopped):
        assert not process["partial"] and process["updated_ms"] > 30000
        assert process["gpus"][0]["peak_bytes"] == 100 << 20
