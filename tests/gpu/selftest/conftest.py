"""Runs the GPU suite from its unpacked bundle, which scripts/test --bundle has just packed."""

import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest


class Bundle:
    def __init__(self, folder, run, paths):
        self.folder, self._run = folder, run
        # No compiler, toolkit or Python package is within reach.
        tools = folder.parent / "tools"
        tools.mkdir()
        for name in ("dirname", "readlink", "sleep"):
            (tools / name).symlink_to(shutil.which(name))
        (tools / "python3").symlink_to(Path(sys.executable).resolve())
        self.env = {"PATH": tools, "LD_LIBRARY_PATH": f"{paths.sim}:{paths.sim / 'runtime'}"}

    def run(self, *arguments, status=0, **env):
        """The result's `verdicts` maps "CASE [SIDE]" to "passed", or "failure: REASON" or so."""
        junit = self.folder.parent / "report.xml"
        command = [self.folder / "run", "--junit", junit, *arguments]
        result = self._run(*command, env={**self.env, **env}, status=status, cwd="/")
        result.verdicts = {}
        for case in ElementTree.parse(junit).iter("testcase") if status != 2 else ():
            marks = [f"{c.tag}: {c.get('message')}" for c in case if c.tag != "system-out"]
            result.verdicts[case.get("name").split("/")[1]] = marks[0] if marks else "passed"
        return result

    def replace(self, program, script):
        (self.folder / "bin" / program).write_text(f"#!/bin/sh\n{script}\n")

    def edit_table(self, code):
        with (self.folder / "table.py").open("a") as table:
            table.write(code + "\n")


@pytest.fixture
def bundle(run, paths, tmp_path):
    run("tar", "-C", tmp_path, "-xf", paths.root / "build/memweir-gpu-suite.tar.gz")
    return Bundle((tmp_path / "memweir-gpu-suite").rename(tmp_path / "a bundle"), run, paths)
