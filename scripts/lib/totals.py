"""Prints one line of totals for a folder of Meson test logs (*.json) and JUnit reports (*.xml)."""

from __future__ import annotations

import json
import re
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

TAP_RESULT = re.compile(r"^(ok|not ok) (?:\d+ )?- (.*)$", re.MULTILINE)
MESON_OUTCOMES = {"OK": "passed", "EXPECTEDFAIL": "passed", "SKIP": "skipped"}


def tap_outcomes(text: str) -> list[str]:
    return [
        "failed" if verdict != "ok" else "skipped" if "# SKIP" in rest else "passed"
        for verdict, rest in TAP_RESULT.findall(text)
    ]


def meson_outcomes(log: Path) -> list[str]:
    outcomes = []
    for line in log.read_text(errors="replace").splitlines():
        program = json.loads(line)
        overall = MESON_OUTCOMES.get(program["result"], "failed")
        tests = tap_outcomes(program.get("stdout", "")) or tap_outcomes(program.get("stderr", ""))
        # A sanitizer or a time limit can fail a program whose tests all passed.
        if not tests or (overall == "failed" and "failed" not in tests):
            tests.append(overall)
        outcomes += tests
    return outcomes


def junit_outcomes(report: Path) -> list[str]:
    outcomes = []
    for case in ElementTree.parse(report).iter("testcase"):
        tags = {child.tag for child in case}
        if tags & {"failure", "error"}:
            outcomes.append("failed")
        else:
            outcomes.append("skipped" if "skipped" in tags else "passed")
    return outcomes


def main(folder: Path) -> int:
    totals: Counter[str] = Counter()
    for log in folder.glob("*.json"):
        totals.update(meson_outcomes(log))
    for report in folder.glob("*.xml"):
        totals.update(junit_outcomes(report))
    print(f"{totals['passed']} passed, {totals['failed']} failed, {totals['skipped']} skipped")
    return 1 if totals["failed"] or not totals else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
