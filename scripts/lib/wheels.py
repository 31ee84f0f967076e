"""Imports pairs of real packages in both orders, on glibc, with tcmalloc and under memweir.

Prints a Markdown table. Fails if a pair cannot be installed, or if memweir fails or prints a
message where it should not. Needs micromamba, and access to PyPI and conda-forge.
"""

from __future__ import annotations

import argparse
import hashlib
import os
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

from wheel_pairs import PACKAGES, PAIRS, RUNTIME, Pair

LIMIT_S = 120


class InstallError(Exception):
    pass


def name(requirement: str) -> str:
    return requirement.partition("=")[0]


def from_pip(requirement: str) -> bool:
    return "==" in requirement


def label(requirement: str) -> str:
    text = f"{name(requirement)} {requirement.rpartition('=')[2]}"
    return text if from_pip(requirement) else f"{text} (conda)"


def place(folder: Path, kind: str, requirements: list[str]) -> Path:
    return folder / f"{kind}-{hashlib.sha256(' '.join(requirements).encode()).hexdigest()[:10]}"


def create(prefix: Path, *commands: list[str | Path]) -> None:
    """Runs the commands that make `prefix`, unless an earlier run finished them."""
    done = prefix / "installed"
    if done.exists():
        return
    shutil.rmtree(prefix, ignore_errors=True)
    for command in commands:
        result = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if result.returncode:
            raise InstallError((result.stdout + result.stderr)[-1000:])
    done.touch()


def install(pair: Pair, folder: Path) -> Path:
    """Returns a Python that has the pair."""
    wanted = [pair.first, pair.second, *pair.dependencies.split()]
    wheels = [each for each in wanted if from_pip(each)]
    conda = [f"python={pair.python}", "pip", RUNTIME, *(x for x in wanted if not from_pip(x))]
    base, venv = place(folder, "conda", conda), place(folder, "venv", conda + wheels)
    options = ["--yes", "--quiet", "--override-channels", "--channel=conda-forge"]
    create(base, ["micromamba", "create", "-r", folder / "mamba", "-p", base, *options, *conda])
    python = venv / "bin/python"
    create(
        venv,
        [base / "bin/python", "-m", "venv", "--without-pip", "--system-site-packages", venv],
        [python, "-m", "pip", "install", "--no-compile", "--prefer-binary", *wheels],
    )
    return python


def job(*requirements: str) -> str:
    packages = [PACKAGES[name(each)] for each in requirements]
    imports = [f"import {package.module}" for package in packages]
    work = [textwrap.dedent(package.work).strip() for package in packages]
    return "\n".join([*imports, *work, "print('finished')\n"])


def outcome(command: list[str | Path], log: Path) -> str:
    with tempfile.TemporaryDirectory() as scratch, log.open("w") as file:
        try:
            status = subprocess.run(
                command, cwd=scratch, stdout=file, stderr=file, timeout=LIMIT_S
            ).returncode
        except subprocess.TimeoutExpired:
            return "HANG"
    output = log.read_text(errors="replace")
    if status < 0:
        word = signal.Signals(-status).name[len("SIG") :]
    else:
        word = "ok" if status == 0 and "finished" in output.splitlines() else "FAIL"
    return f"{word}, message" if "memweir:" in output else word


def try_order(python: Path, order: tuple[str, str], ways: dict[str, list[str]]) -> list[str]:
    """Leaves the job and each run's output in the environment, for a look at what failed."""
    script = python.parent.parent / f"{name(order[0])}-first.py"
    script.write_text(job(*order))
    return [
        outcome([*prefix, python, "-W", "ignore", script], script.with_suffix(f".{way}.log"))
        for way, prefix in ways.items()
    ]


def acceptable(glibc: str, tcmalloc: str, memweir: str) -> bool:
    """Where a peer works, memweir must work in silence."""
    return memweir == "ok" or "ok" not in (glibc, tcmalloc)


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/wheels", description=__doc__)
    parser.add_argument("--folder", type=Path, required=True, help="keeps environments and logs")
    parser.add_argument("--launcher", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--tcmalloc", required=True, help=argparse.SUPPRESS)
    parser.add_argument("packages", nargs="*", help="try only the pairs that have one of these")
    args = parser.parse_args()
    unknown = set(args.packages) - set(PACKAGES)
    if unknown:
        parser.error(f"no pair has {min(unknown)}. The packages are: {', '.join(PACKAGES)}")
    if not shutil.which("micromamba"):
        parser.error("micromamba was not found. Install it.")
    chosen = set(args.packages or PACKAGES)
    folder = args.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # Each of these would change which libraries or packages a job gets.
    for variable in ("LD_PRELOAD", "LD_LIBRARY_PATH", "PYTHONPATH", "PYTHONHOME"):
        os.environ.pop(variable, None)
    os.environ["PYTHONNOUSERSITE"] = "1"
    ways = {
        "glibc": [],
        "tcmalloc": ["env", f"LD_PRELOAD={args.tcmalloc}"],
        "memweir": [args.launcher],
    }

    print_row("A", "B", "Python", *ways)
    print("|---" * (3 + len(ways)) + "|")
    failed = False
    for pair in PAIRS:
        if not chosen & {name(pair.first), name(pair.second)}:
            continue
        title = f"{label(pair.first)} with {label(pair.second)}"
        try:
            python = install(pair, folder)
        except InstallError as error:
            print(f"cannot install {title}:\n{error}", file=sys.stderr)
            failed = True
            continue
        forward = try_order(python, (pair.first, pair.second), ways)
        backward = try_order(python, (pair.second, pair.first), ways)
        cells = (a if a == b else f"{a} / {b}" for a, b in zip(forward, backward))
        print_row(label(pair.first), label(pair.second), pair.python, *cells)
        if not (acceptable(*forward) and acceptable(*backward)):
            print(f"memweir does worse on {title}: see {python.parent.parent}", file=sys.stderr)
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
