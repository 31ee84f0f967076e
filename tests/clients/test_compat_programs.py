"""Data loaders and language runtimes give the same results with and without memweir."""

import shutil

import pytest


def same_output(clients, command):
    plain, tuned = (clients.run(command, memweir=memweir) for memweir in (False, True))
    assert (tuned.stdout, tuned.stderr) == (plain.stdout, plain.stderr)
    return plain.stdout


def need(program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")


@pytest.mark.parametrize("environment", ["clients", "conda"], ids=["pip", "conda"])
def test_a_dataloader_with_forked_workers_gives_the_same_batches(clients, environment):
    if not (clients.deps / environment / ".installed").exists():
        pytest.skip(f".deps/{environment} could not be installed")
    command = [clients.deps / environment / "bin/python", clients.programs / "loader.py"]
    assert same_output(clients, command).startswith("16 ")


def test_java_gives_the_same_output(clients):
    need("javac")
    assert same_output(clients, ["java", clients.programs / "Churn.java"]).endswith("\ndone\n")


def test_node_gives_the_same_output(clients):
    need("node")
    assert same_output(clients, ["node", clients.programs / "churn.js"]).endswith("\ndone\n")


def test_rustc_builds_the_same_program(clients, tmp_path):
    """Rust's own builds of rustc have jemalloc inside the executable."""
    need("rustc")
    program, builds = tmp_path / "churn", []
    for memweir in (False, True):
        command = ["rustc", "-O", clients.programs / "churn.rs", "-o", program]
        builds.append((clients.run(command, memweir=memweir).stderr, program.read_bytes()))
    assert builds[0] == builds[1]
    assert same_output(clients, [program]).endswith("\ndone\n")
