"""The packages that scripts/package made, and the tools that it used."""

import functools
import platform
import re
import subprocess
import tarfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
VERSION = re.search(r" version: '(.*)'", (ROOT / "meson.build").read_text())[1]
NATIVE = platform.machine()
ARCHITECTURES = ["x86_64", "aarch64"]
CRASHES = ROOT / "tests/crashes/run"


def package(pattern):
    found = list((ROOT / "build/packages").glob(f"memweir-{VERSION}{pattern}"))
    assert len(found) == 1, "run scripts/test --packages"
    return found[0]


def tarball(architecture=NATIVE):
    return package(f"-linux-{architecture}.tar.gz")


def wheel(architecture=NATIVE):
    return package(f"-py3-none-*manylinux2014_{architecture}*.whl")


def unpack(architecture, folder):
    with tarfile.open(tarball(architecture)) as archive:
        (top,) = {name.split("/")[0] for name in archive.getnames()}
    subprocess.run(["tar", "xf", tarball(architecture), "-C", folder], check=True)
    return folder / top


@functools.lru_cache(maxsize=None)
def from_script(command, variable):
    """The value that a function of the packaging scripts gives to a variable."""
    script = f'root=$1; . "$root/scripts/lib/package-tools.sh"; {command} && echo "${variable}"'
    return subprocess.check_output(["sh", "-c", script, "sh", ROOT], text=True).rstrip("\n")


def wheel_tools():
    return Path(from_script("need_wheel_tools", "wheel_path"))


def toolchain(architecture):
    return Path(from_script(f"need_toolchain {architecture}", "toolchain"))


def jemalloc_archive(architecture):
    (archive,) = (ROOT / "build/package" / architecture).glob("subprojects/*/libjemalloc_pic.a")
    return archive


@functools.lru_cache(maxsize=None)
def debian_arm_glibc():
    """A root folder with the distribution's glibc for aarch64, or None."""
    command = "{ fetch glibc-aarch64 from_apt libc6-arm64-cross || true; }"
    folder = Path(from_script(command, "deps")) / "glibc-aarch64/usr/aarch64-linux-gnu"
    return folder if folder.is_dir() else None
