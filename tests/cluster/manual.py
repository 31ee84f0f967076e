"""The commands of docs/clusters.md, which the tests run as they are written."""

import re
from pathlib import Path

TEXT = (Path(__file__).resolve().parents[2] / "docs/clusters.md").read_text()


def recipe(heading):
    """The first block of shell under the heading."""
    return re.search(rf"# {re.escape(heading)}\n.*?```sh\n(.*?)```", TEXT, re.DOTALL)[1]


def command(launcher):
    """From the table of launchers."""
    return re.search(rf"\| {re.escape(launcher)} \| `(.*)` \|", TEXT)[1]
