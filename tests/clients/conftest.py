"""Runs third-party programs with and without memweir. scripts/lib/clients.sh installs them."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("MEMWEIR_TEST_BUILD", ROOT / "build/test"))
STAND_INS = ("libcudart.so.12", "libcublas.so.12", "libcublasLt.so.12")
SMALL_CARD = {"SIMGPU_MEMORY": "1G", "SIMGPU_CONTEXT_COST": "100M"}
# A developer's own settings must not decide a test, nor stop Python from caching its bytecode.
FOREIGN_SETTINGS = ("MEMWEIR", "SIMGPU", "PYTHON", "PYTORCH", "NUMBA", "CUDA", "LD_PRELOAD", "GIT")


class Clients:
    deps = ROOT / ".deps"
    programs = Path(__file__).resolve().parent / "programs"

    def run(self, command, *, memweir, env=None, cwd=None, check=True, timeout=300):
        """`memweir` is False, True, or a list of the launcher's options."""
        if memweir is not False:
            options = [] if memweir is True else memweir
            command = [BUILD / "src/memweir", *options, "--", *command]
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(FOREIGN_SETTINGS)}
        result = subprocess.run(
            [str(word) for word in command],
            env={**inherited, **(env or {})},
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        if check:
            assert result.returncode == 0, result.stdout + result.stderr
        return result

    def python(self, program, *arguments, memweir, env=None, check=True):
        """Runs a file from programs/, or one given by its full path."""
        python = self.deps / "clients/bin/python"
        if not python.exists():
            pytest.fail("the third-party programs are missing: run scripts/test --clients")
        command = [python, self.programs / program, *arguments]
        return self.run(command, memweir=memweir, env=env, check=check)

    def simulated_gpu(self):
        """The variables that put a program on it."""
        folders = [BUILD / "tests/sim", BUILD / "tests/sim/runtime", BUILD / "tests/sim/nvml"]
        return {
            "LD_LIBRARY_PATH": ":".join(map(str, folders)),
            # PyTorch's RPATH beats LD_LIBRARY_PATH, so the stand-ins have to be loaded first.
            # The launcher puts memweir ahead of them.
            "LD_PRELOAD": ":".join(STAND_INS),
            "PYTHONPATH": str(self.programs),
            "HF_HUB_OFFLINE": "1",
            "USE_HUB_KERNELS": "0",
        }

    def on_simulated_gpu(self, program, *arguments, memweir, env=None):
        """Runs a Python program on the simulated GPU, and returns the JSON that it prints."""
        env = self.simulated_gpu() | (env or {})
        result = self.python(program, *arguments, memweir=memweir, env=env)
        if isinstance(memweir, bool):
            assert "memweir:" not in result.stderr, "a healthy run prints nothing"
        return json.loads(result.stdout)

    def jobs(self, program, names, folder, *, memweir=True, env=None):
        """Runs jobs of a program that uses jobs.py, on the simulated GPU. Each result also has the
        rows of its verdict, by their labels."""
        env = self.simulated_gpu() | SMALL_CARD | (env or {})
        results = json.loads(self.python(program, folder, *names, memweir=memweir, env=env).stdout)
        for result in results.values():
            said = re.findall(r"^memweir:.*", result["stderr"], re.MULTILINE)
            result["said"] = "\n".join(said)
            result |= re.findall(r"^memweir: {3}([a-zA-Z ]+): +(.*)", result["said"], re.MULTILINE)
        return results

    def line(self, program, marker):
        """How a verdict names the line of that program that ends in `# line: MARKER`."""
        lines = (self.programs / program).read_text().splitlines()
        number = next(n for n, line in enumerate(lines, 1) if line.endswith(f"# line: {marker}"))
        return f"{program}:{number} in "


@pytest.fixture(scope="session")
def clients():
    return Clients()
