"""Installs the sweep's three environments."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path

from packages import PACKAGES

CLIENTS = Path(__file__).resolve().parents[2] / ".deps/clients"
CONDA_PYTHON = "python=3.11"
IN_CONDA = [name for name, package in PACKAGES.items() if package.conda]

# The mixed environment is conda's with wheels on top: of what it lacks, and of these.
WHEELS_OVER_CONDA = ["duckdb", "grpc", "h5py", "lightgbm", "pyarrow.compute", "pyproj", "zmq"]

MODULES = {"pip": list(PACKAGES), "conda": IN_CONDA, "mixed": list(PACKAGES)}


def call(*command: object) -> None:
    subprocess.run([str(word) for word in command], check=True, stdout=sys.stderr)


def site_packages(prefix: Path) -> Path:
    return next(prefix.glob("lib/python3.*/site-packages")).resolve()


def pip_install(prefix: Path, modules: list[str], *options: str) -> None:
    installer = prefix.parent / "installer"
    if not (installer / "bin/uv").exists():
        call(sys.executable, "-m", "venv", installer)
        call(installer / "bin/pip", "install", "-q", "uv")
    names = [PACKAGES[module].pip for module in modules]
    call(installer / "bin/uv", "pip", "install", "-p", prefix / "bin/python", *options, *names)


def install_pip(prefix: Path) -> None:
    """Borrows PyTorch from the client tests if they have it, which saves several GB."""
    borrow = any(CLIENTS.glob("lib/*/site-packages/torch"))
    python = CLIENTS / "bin/python" if borrow else sys.executable
    call(python, "-m", "venv", "--without-pip", prefix)
    pip_install(prefix, [name for name in PACKAGES if not (borrow and name == "torch")])
    if borrow:
        (site_packages(prefix) / "clients.pth").write_text(f"{site_packages(CLIENTS)}\n")


def install_conda(prefix: Path) -> None:
    if not shutil.which("micromamba"):
        sys.exit("memweir: the conda environments need micromamba. Install it, or use --only pip.")
    verb = "install" if (prefix / "conda-meta").exists() else "create"
    names = [PACKAGES[module].conda for module in IN_CONDA]
    channel = ["--override-channels", "-c", "conda-forge"]
    call("micromamba", verb, "-q", "-y", "-p", prefix, *channel, CONDA_PYTHON, *names)


def install_mixed(prefix: Path) -> None:
    call(prepare(prefix.parent, "conda"), "-m", "venv", "--clear", "--without-pip", prefix)
    wheels = [name for name in PACKAGES if name not in IN_CONDA] + WHEELS_OVER_CONDA
    pip_install(prefix, wheels)
    # uv does not look at conda's packages, so it has installed wheels of them as dependencies.
    spare = [PACKAGES[name].pip for name in IN_CONDA if name not in wheels]
    call(prefix.parent / "installer/bin/uv", "pip", "uninstall", "-q", "-p", prefix, *spare)
    (site_packages(prefix) / "conda.pth").write_text(f"{site_packages(prefix.parent / 'conda')}\n")


def prepare(folder: Path, name: str) -> Path:
    """The environment's Python. It is installed unless it already has these packages."""
    prefix = folder / name
    python, stamp = prefix / "bin/python", prefix / "sweep-modules"
    wanted = "\n".join(MODULES[name] + (WHEELS_OVER_CONDA if name == "mixed" else []))
    if not stamp.exists() or stamp.read_text() != wanted:
        os.environ.setdefault("UV_CACHE_DIR", str(folder / "uv-cache"))
        os.environ.setdefault("MAMBA_ROOT_PREFIX", str(folder / "mamba"))
        {"pip": install_pip, "conda": install_conda, "mixed": install_mixed}[name](prefix)
        stamp.write_text(wanted)
    return python
