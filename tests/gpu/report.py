"""The suite's findings, timings and JUnit report."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass
from statistics import median
from xml.etree import ElementTree

from process import Output
from table import Case

PLAIN = "plain"


@dataclass(frozen=True)
class Outcome:
    case: Case
    side: str  # PLAIN, or an option set's name
    verdict: str  # passed, failed or skipped
    reason: str = ""
    outputs: tuple[Output, ...] = ()  # one for each round

    @property
    def name(self) -> str:
        return f"{self.case.group}/{self.case.name} [{self.side}]"


def passed(outcomes: list[Outcome], group: str) -> list[Outcome]:
    return [o for o in outcomes if o.case.group == group and o.verdict == "passed"]


def findings(outcomes: list[Outcome]) -> list[str]:
    """The driver's own answers, and those that differ under memweir."""
    lines, plain = [], {}
    for outcome in passed(outcomes, "question"):
        output, name = outcome.outputs[0], outcome.case.name
        answers = output.lines("finding")
        if outcome.side == PLAIN:
            plain[name] = answers
            switches = output.lines("switch")
            lines.append(f"{name}: " + (f"settles {switches[0]}" if switches else "no switch"))
            lines += [f"  {line}" for line in answers + output.lines("cost")]
        elif name in plain:
            lines += [f"  but [{outcome.side}] {a}" for a in answers if a not in plain[name]]
    return lines


def timings(outcomes: list[Outcome]) -> list[str]:
    """cudaMalloc under memweir over each contender without it: the median of the rounds' ratios."""
    times = defaultdict(list)
    for outcome in passed(outcomes, "timing"):
        for output in outcome.outputs:
            for workload, contender, nanoseconds in map(str.split, output.lines("time")):
                times[outcome.side, workload, contender].append(float(nanoseconds))
    lines = []
    for (side, workload, contender), ours in times.items():
        if side == PLAIN or contender != "cudaMalloc":
            continue
        lines.append(f"{workload} [{side}]: {median(ours):.0f} ns")
        for (other, load, peer), theirs in times.items():
            if (other, load) == (PLAIN, workload):
                ratios = [a / b for a, b in zip(ours, theirs)]
                lines.append(
                    f"  {median(ratios):8.3f}x {peer:<16}{median(theirs):9.0f} ns"
                    f"  (rounds: {min(ratios):.3f} to {max(ratios):.3f})"
                )
    return lines


def write_junit(outcomes: list[Outcome], file) -> None:
    def printable(text: str) -> str:
        return re.sub(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]", "?", text)

    suite = ElementTree.Element("testsuite", name="gpu", tests=str(len(outcomes)))
    for outcome in outcomes:
        case = ElementTree.SubElement(suite, "testcase", classname="gpu", name=outcome.name)
        if outcome.verdict != "passed":
            tag = "failure" if outcome.verdict == "failed" else "skipped"
            ElementTree.SubElement(case, tag, message=printable(outcome.reason))
        text = "".join(output.text for output in outcome.outputs)
        ElementTree.SubElement(case, "system-out").text = printable(text)
    ElementTree.ElementTree(suite).write(file, encoding="utf-8")
