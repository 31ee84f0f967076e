"""Runs jobs in forked children, so that PyTorch is imported once. They know nothing of memweir.

Usage: PROGRAM FOLDER JOB[:ARGUMENT]...  Prints each job's status and output as JSON."""

import json
import os
import sys
import traceback
from pathlib import Path

JOBS = {}


def job(**environment):
    def register(function):
        JOBS[function.__name__] = function, environment
        return function

    return register


def in_child(function, *arguments):
    """Returns the pid."""
    sys.stdout.flush()
    if pid := os.fork():
        return pid
    try:
        function(*arguments)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    sys.stdout.flush()
    os._exit(0)


def status_of(pid):
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def run(folder, name, *arguments):
    function, environment = JOBS[name]
    os.chdir(folder)
    os.environ.update(environment, SIMGPU_CARD=str(folder / "card"))
    for number, file in enumerate(("stdout", "stderr"), 1):
        os.dup2(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_APPEND), number)
    function(*arguments)


def main():
    results = {}
    for number, words in enumerate(sys.argv[2:]):
        folder = Path(sys.argv[1], str(number)).resolve()
        folder.mkdir(parents=True)
        status = status_of(in_child(run, folder, *words.split(":")))
        texts = {file: (folder / file).read_text() for file in ("stdout", "stderr")}
        results[words] = {"status": status, **texts}
    print(json.dumps(results))
