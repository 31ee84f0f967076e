"""Runs clang-tidy in parallel: tidy.py CLANG_TIDY BUILD CUDA_INCLUDE FILE..."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def write_database(build: Path, cuda_include: str, files: list[str]) -> Path:
    """Gives each file one command. Meson lists a file again for each sanitizer build."""
    known: dict[Path, object] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        known.setdefault(Path(entry["directory"], entry["file"]).resolve(), entry)
    # For the programs that tests compile themselves.
    plain = ["cc", "-std=gnu11", "-D_GNU_SOURCE", "-isystem", cuda_include]
    plain += ["-Isrc", "-Iinclude", "-Itests", "-Itests/sim", "-c"]
    entries = [
        known.get(Path(file).resolve())
        or {"directory": os.getcwd(), "file": file, "arguments": [*plain, file]}
        for file in files
    ]
    folder = build / "tidy"
    folder.mkdir(exist_ok=True)
    (folder / "compile_commands.json").write_text(json.dumps(entries))
    return folder


def main(tool: str, build: str, cuda_include: str, *files: str) -> int:
    database = write_database(Path(build), cuda_include, list(files))
    command = [tool, "--quiet", f"-p={database}", "--extra-arg=-Wno-unknown-warning-option"]

    def is_clean(file: str) -> bool:
        result = subprocess.run([*command, file], capture_output=True, text=True)
        if result.returncode:
            print(result.stdout or result.stderr, end="", flush=True)
        return result.returncode == 0

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(is_clean, files))) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
