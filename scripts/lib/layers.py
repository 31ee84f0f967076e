"""Checks that the includes under a source folder follow the order of the layers."""

from __future__ import annotations

import re
import sys
from pathlib import Path
from typing import Iterator

# A layer may use itself and the ones before it.
ORDER = ["base", "record", "arena", "host", "gpu", "interpose"]
ALLOWED = {layer: ORDER[: index + 1] for index, layer in enumerate(ORDER)}
ALLOWED["tool"] = ["base", "record", "tool"]

INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)[>"]')
CUDA_HEADER = re.compile(r"(^|/)(cuda|cublas|nvml|driver_types|crt/)")


def fault(layer: str, header: str, quoted: bool) -> str | None:
    """Says what is wrong with one include in `layer`."""
    used = header.split("/")[0]
    if ".." in header.split("/"):
        return f'write {header} as a path from src/, like "base/foo.h"'
    if used in ALLOWED and used not in ALLOWED[layer]:
        return f"{layer} may not use {used} ({header})"
    # The arena can see these layers' headers, so they must stay free of CUDA as well.
    if layer in ALLOWED["arena"] and CUDA_HEADER.search(header):
        return f"{layer} may not include a CUDA header ({header})"
    if quoted and "/" in header and used not in ALLOWED:
        return f"{header} is in no layer"
    return None


def faults(source: Path) -> Iterator[str]:
    for path in sorted(source.glob("*/**/*.[chS]")):
        layer = path.relative_to(source).parts[0]
        if layer not in ALLOWED:
            yield f"{path}: {layer} is not a layer; give it a place in {Path(__file__).name}"
            continue
        for number, line in enumerate(path.read_text().splitlines(), start=1):
            include = INCLUDE.match(line)
            message = include and fault(layer, include[2], quoted=include[1] == '"')
            if message:
                yield f"{path}:{number}: {message}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]))) or 0)
