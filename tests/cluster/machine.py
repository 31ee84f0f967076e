"""A private machine: its own loopback network, host name and process ids.

Nothing outside can reach its servers, and the real host's name does not matter. Its first process
ends when pytest does, however that ends, and the kernel then kills all the others.
"""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

SEARCH_PATH = os.environ["PATH"] + ":/usr/sbin:/sbin"
IS_ROOT = os.geteuid() == 0
UNSHARE = ["unshare"] if IS_ROOT else ["unshare", "--map-current-user", "--keep-caps"]
# Without a second address, getaddrinfo takes the machine for one with no IPv4.
BOOT = "hostname localhost && ip link set lo up && ip address add 127.0.0.2/8 dev lo"


def require(package, *programs):
    for program in programs:
        if not shutil.which(program, path=SEARCH_PATH):
            pytest.skip(f"{program} is not installed (Debian's package is {package})")


class Machine:
    def __init__(self, folder, env):
        require("util-linux", "unshare", "nsenter")
        require("iproute2", "ip")
        self.folder = folder
        self.servers = []
        self.env = {"PATH": SEARCH_PATH, "HOME": folder, "TMPDIR": folder, "LANG": "C.UTF-8"} | env
        spaces = ["--net", "--uts", "--pid", "--mount"]
        first = ["sh", "-c", f"{BOOT} && echo up && cat"]
        self.unshare = subprocess.Popen(
            [*UNSHARE, *spaces, "--kill-child", "--mount-proc", *first],
            env={"PATH": SEARCH_PATH},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        answer = self.unshare.stdout.readline()
        if answer != "up\n":
            self.stop()
            pytest.skip(f"cannot make a private network here: {answer.strip()}")
        user = [] if IS_ROOT else ["--user", "--preserve-credentials"]
        self.enter = ["nsenter", f"--target={self.first_process()}", *user, *spaces]

    def first_process(self):
        for status in Path("/proc").glob("[0-9]*/status"):
            try:
                if f"\nPPid:\t{self.unshare.pid}\n" in status.read_text(errors="replace"):
                    return status.parent.name
            except OSError:
                continue
        raise AssertionError("the private machine has ended")

    def named(self, host):
        """Goes before a command, to run it under another host name."""
        return [*UNSHARE, "--uts", "sh", "-c", 'hostname "$0" && exec "$@"', host]

    def start(self, *command, cwd=None, env=None, **options):
        return subprocess.Popen(
            [*self.enter, "env", "-C", str(cwd or self.folder), *map(str, command)],
            env={name: str(value) for name, value in (self.env | (env or {})).items()},
            stdin=subprocess.DEVNULL,
            text=True,
            errors="replace",
            **options,
        )

    def serve(self, name, *command):
        with open(self.folder / f"{name}.log", "w") as log:
            self.servers.append(self.start(*command, stdout=log, stderr=log))

    def run(self, *command, status=0, **options):
        """`status=None` accepts any."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = self.start(*command, **pipes, **options)
        stdout, stderr = process.communicate(timeout=300)
        assert status in (None, process.returncode), stdout + stderr
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

    def stop(self):
        self.unshare.communicate()
        for server in self.servers:
            server.wait()
