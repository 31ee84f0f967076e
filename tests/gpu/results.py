"""A file with a line of JSON for each run of a program, from which a later run resumes."""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path

from process import Output

HEADER = '{"memweir-gpu-suite": 1}'


class Results:
    def __init__(self, path: Path | None):
        self.path, self.earlier = path, {}
        if not path:
            return
        text = path.read_text() if path.exists() else ""
        if text and not text.startswith(HEADER):
            raise ValueError("it holds something else")
        # A run that was killed may have left half a line.
        *lines, rest = text.split("\n")
        for fields in map(json.loads, lines[1:]):
            self.earlier[fields.pop("run")] = fields
        with path.open("a") as file:
            file.truncate(len(text) - len(rest))
            file.write("" if lines else HEADER + "\n")

    def passed(self, name: str) -> Output | None:
        """What failed or was skipped is run again, since its cause may be gone."""
        output = Output(**self.earlier[name]) if name in self.earlier else None
        return output if output and not output.problem and not output.skipped else None

    def add(self, name: str, output: Output) -> None:
        if self.path:
            with self.path.open("a") as file:
                file.write(json.dumps({"run": name, **asdict(output)}) + "\n")
