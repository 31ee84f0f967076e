"""What the host's profile and --guard add to Python jobs, beside memray if it is installed.

The difference is far below a shared machine's drift, so all run at once on one CPU."""

import os
import statistics
import subprocess
import tempfile

from harness import HERE, BenchError, memweir_library, untuned_environment
from sections.record import PYTHON

ONLY_WHEN_NAMED = True
JOBS = ("objects", "arrays", "tensors")


def race(job, commands):
    """CPU time a step under each command, over that under the first."""
    processes = [
        subprocess.Popen(
            [*command, HERE / "workloads/churn.py", job],
            env=untuned_environment() | {"OMP_NUM_THREADS": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            bufsize=1,
        )
        for command in commands
    ]
    for process in processes:
        if process.stdout.readline() != "ready\n":
            raise BenchError("the job did not start: run scripts/test --clients once")
        os.sched_setaffinity(process.pid, {max(os.sched_getaffinity(0))})
    for process in processes:
        process.stdin.write("go\n")
    times = [float(process.communicate()[0]) for process in processes]
    return [time / times[0] for time in times[1:]]


def run(rounds):
    launcher = memweir_library().with_name("memweir")
    sides = {
        "off": [launcher, "--host-watch=off", PYTHON],
        "default": [launcher, PYTHON],
        "--guard": [launcher, "--guard", PYTHON],
    }
    with tempfile.TemporaryDirectory() as folder:
        if subprocess.call([PYTHON, "-c", "import memray"], stderr=subprocess.DEVNULL) == 0:
            sides["memray"] = [PYTHON, "-m", "memray", "run", "-qf", "-o", f"{folder}/out"]
        print("\nHost watch: CPU time of a step, over --host-watch=off. memray runs on glibc")
        for job in JOBS:
            columns = zip(*(race(job, sides.values()) for _ in range(rounds)))
            cells = (f"{n} {statistics.median(c):.3f}" for n, c in zip(list(sides)[1:], columns))
            print(f"  {job:10}", *cells, sep="   ")
