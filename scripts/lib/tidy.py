"""Runs clang-tidy in parallel: tidy.py CLANG_TIDY BUILD CUDA_INCLUDE [--changed | FILE...]

Standard input lists all of the project's C files and headers, each followed by a NUL.
"""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# Every assertion forks the analyser's path, so a test uses up any budget. The default is 225,000.
SHALLOW = [
    f"--extra-arg={word}" for word in ("-Xclang", "-analyzer-config", "-Xclang", "max-nodes=30000")
]


def changed_files() -> list[str]:
    """Lists what differs from main since this branch left it, committed or not."""
    names = b""
    for query in ("diff -z --name-only --merge-base main", "ls-files -z -o --exclude-standard"):
        result = subprocess.run(["git", *query.split()], stdout=subprocess.PIPE)
        if result.returncode:
            sys.exit("memweir: --changed needs a git checkout with a branch named main")
        names += result.stdout
    return os.fsdecode(names).split("\0")


def select(project: list[str], arguments: tuple[str, ...]) -> list[str]:
    """A header is checked through the C files that include it, directly or not."""
    if arguments == ("--changed",):
        chosen = set(changed_files()).intersection(project)
    else:
        chosen = {os.path.relpath(os.path.realpath(name)) for name in arguments} or set(project)
        for name in sorted(chosen.difference(project)):
            sys.exit(f"memweir: {name} is not one of the project's C files or headers")
    includes = {
        file: re.findall(r'#include ["<][./]*(.+?)[">]', Path(file).read_text()) for file in project
    }
    pending = list(chosen)
    while pending:
        header = pending.pop()
        for file in set(project) - chosen:
            if any(header.endswith(f"/{name}") for name in includes[file]):
                chosen.add(file)
                pending.append(file)
    # The longest first, so that no core is left with a big file at the end.
    return sorted((f for f in chosen if f.endswith(".c")), key=os.path.getsize, reverse=True)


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


def main(tool: str, build: str, cuda_include: str, *arguments: str) -> int:
    files = select(os.fsdecode(sys.stdin.buffer.read()).split("\0")[:-1], arguments)
    database = write_database(Path(build), cuda_include, files)
    command = [tool, "--quiet", f"-p={database}", "--extra-arg=-Wno-unknown-warning-option"]

    def is_clean(file: str) -> bool:
        budget = SHALLOW if file.startswith("tests/") else []
        result = subprocess.run([*command, *budget, file], capture_output=True, text=True)
        if result.returncode:
            print(result.stdout or result.stderr, end="", flush=True)
        return result.returncode == 0

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(is_clean, files))) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
