"""Runs the GPU suite's cases without and with memweir, and compares them."""

from __future__ import annotations

import argparse
import json
import os
import re
import signal
import sys
import tempfile
import time
from collections import Counter
from itertools import zip_longest
from pathlib import Path

import report
from process import Output, execute
from report import PLAIN, Outcome
from results import Results
from table import CASES, OPTION_SETS, Case, OptionSet

HERE = Path(__file__).resolve().parent
DEADLINE = 570  # leaves time to stop a case and report within 10 minutes
GIB = 1 << 30
# Each of these would change what a framework asks of the driver, or make launches wait.
FOREIGN_SETTINGS = (
    "MEMWEIR_",
    "PYTORCH_",
    "XLA_PYTHON_CLIENT_",
    "CUPY_GPU",
    "CUDA_LAUNCH_BLOCKING",
)


def environment(scratch: str) -> dict[str, str]:
    env = {k: v for k, v in os.environ.items() if not k.startswith(FOREIGN_SETTINGS)}
    preloads = re.split("[: ]", env.pop("LD_PRELOAD", ""))
    others = [path for path in preloads if path and "libmemweir" not in path]
    if others:
        env["LD_PRELOAD"] = ":".join(others)
    # Kernels are compiled once for the whole run, even where the home folder is read-only.
    env.setdefault("CUDA_CACHE_PATH", f"{scratch}/cuda")
    env.setdefault("CUPY_CACHE_DIR", f"{scratch}/cupy")
    return env


def obstacle(case: Case, option_set: OptionSet | None, gpu: dict) -> str:
    """Why the case must be skipped, if it must."""
    if case.needs_hardware and gpu["simulated"]:
        return "the simulator cannot run its kernels"
    if option_set and case.name in option_set.skips:
        return option_set.skips[case.name]
    if not case.fills_card:
        return ""
    if option_set and any(option.startswith("--spill") for option in option_set.options):
        return "it fills the card, and spilling would then pin much of the host's memory"
    if gpu["shares_host_memory"]:
        return "it fills the card, and this GPU takes the host's memory"
    # The probe's own context and the driver's reserve account for less than this.
    if gpu["total"] - gpu["free"] > max(GIB, gpu["total"] // 50):
        return "it fills the card, and another process is using it"
    return ""


def objection(case: Case, option_set: OptionSet, plain: Output, output: Output) -> str:
    """What is wrong with a run under memweir that ended well."""
    hits = [int(count) for count in output.lines("hits")]
    if output.skipped:
        return f"skipped only under memweir: {output.skipped}"
    if not hits:
        return "memweir was not loaded"
    if case.hits and option_set.caches and not any(hits):
        return "the cache served no allocation"
    if not plain.problem:
        pairs = zip_longest(plain.lines("result"), output.lines("result"), fillvalue="nothing")
        for number, (theirs, ours) in enumerate(pairs, 1):
            if theirs != ours:
                return f"result {number} is '{ours}', but '{theirs}' without memweir"
    return ""


class Runner:
    def __init__(self, arguments: argparse.Namespace, results: Results, scratch: str):
        self.arguments, self.results = arguments, results
        self.env = environment(scratch)
        self.end = time.monotonic() + arguments.deadline

    def execute(self, command: list, seconds: float, env: dict[str, str] | None = None) -> Output:
        left = self.end - time.monotonic()
        if left <= 0:
            return Output("", f"not run: the deadline of {self.arguments.deadline} s has passed")
        return execute(command, {**self.env, **(env or {})}, min(seconds, left))

    def run_once(self, case: Case, option_set: OptionSet | None, turn: int) -> Output:
        if case.program.endswith(".py"):
            command = [self.arguments.python, HERE / case.program, case.name]
        else:
            command = [self.arguments.bin / case.program, case.name]
        if option_set:
            command = [self.arguments.bin / "memweir", *option_set.options, "--", *command]
        name = f"{case.name} [{option_set.name if option_set else PLAIN}] {turn}"
        output = self.results.passed(name)
        if not output:
            output = self.execute(command, case.seconds, case.env)
            self.results.add(name, output)
        return output

    def run_case(self, case: Case, gpu: dict) -> list[Outcome]:
        """The sides take turns within each round, so that drift hits them all alike."""
        runs: dict[str, list[Output]] = {side: [] for side in sides(case)}
        ended: dict[str, tuple[str, str]] = {}
        for turn in range(case.rounds):
            for side, option_set in sides(case).items():
                if side in ended:
                    continue
                plain = runs[PLAIN][-1] if runs[PLAIN] else Output("")
                reason = obstacle(case, option_set, gpu) or plain.skipped
                if reason:
                    ended[side] = ("skipped", reason)
                    continue
                output = self.run_once(case, option_set, turn)
                runs[side].append(output)
                problem = output.problem
                if option_set and not problem:
                    problem = objection(case, option_set, plain, output)
                if problem:
                    ended[side] = ("failed", problem)
                elif output.skipped:
                    ended[side] = ("skipped", output.skipped)
        return [
            Outcome(case, side, *ended.get(side, ("passed", "")), tuple(outputs))
            for side, outputs in runs.items()
        ]

    def probe(self) -> Output:
        return self.execute([sys.executable, HERE / "probe.py"], 60)

    def run(self, cases: list[Case]) -> list[Outcome]:
        probe = self.probe()
        if probe.skipped or probe.problem:
            verdict = "skipped" if probe.skipped else "failed"
            reason = probe.skipped or f"the GPU cannot be used: {probe.problem}: {probe.text}"
            print(f"GPU suite {verdict}: {reason.strip()}")
            return [Outcome(case, side, verdict, reason) for case in cases for side in sides(case)]

        gpu = json.loads(probe.lines("gpu")[0])
        where = "simulated" if gpu["simulated"] else "on hardware"
        print(f"GPU suite, {where}: {gpu['name']}, driver for CUDA {gpu['driver']},", end=" ")
        print(f"{gpu['free'] / GIB:.1f} of {gpu['total'] / GIB:.1f} GiB free")
        outcomes = []
        for case in cases:
            # Another job may have come since the start.
            for line in self.probe().lines("gpu") if case.fills_card else ():
                gpu = json.loads(line)
            for outcome in self.run_case(case, gpu):
                show(outcome)
                outcomes.append(outcome)
        for title, lines in (
            (f"Findings ({where})", report.findings(outcomes)),
            (
                f"Time of an allocation and free ({where}); under 1x is faster",
                report.timings(outcomes),
            ),
        ):
            if lines:
                print("", title, *lines, sep="\n")
        print()
        return outcomes


def sides(case: Case) -> dict[str, OptionSet | None]:
    return {PLAIN: None, **{s.name: s for s in OPTION_SETS if case.group in s.groups}}


def show(outcome: Outcome) -> None:
    print(f"{outcome.verdict:<8}{outcome.name}" + (f": {outcome.reason}" if outcome.reason else ""))
    if outcome.verdict == "failed":
        for line in outcome.outputs[-1].text.splitlines()[-15:]:
            print("        |", line)


def parse() -> tuple[argparse.Namespace, list[Case]]:
    parser = argparse.ArgumentParser(prog="run", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="a case or a group; the default is all")
    add("--list", action="store_true", help="print the cases and exit")
    add("--python", default=sys.executable, help="the Python that has PyTorch, CuPy or JAX")
    add("--deadline", type=int, default=DEADLINE, metavar="SECONDS", help="default: %(default)s")
    add("--junit", type=argparse.FileType("wb"), metavar="FILE", help="write all output there too")
    add(
        "--results", type=Path, metavar="FILE", help="add each run to it as it ends; resume from it"
    )
    add("--bin", type=Path, default=HERE / "bin", metavar="FOLDER", help="the built programs")
    arguments = parser.parse_args()
    arguments.bin = arguments.bin.resolve()
    if arguments.deadline <= 0:
        parser.error("--deadline must be at least 1 second")
    for name in arguments.names:
        if not any(name in (case.group, case.name) for case in CASES):
            parser.error(f"no case or group is named {name!r}; try --list")
    names = set(arguments.names)
    return arguments, [case for case in CASES if not names or names & {case.group, case.name}]


def main() -> int:
    sys.stdout.reconfigure(line_buffering=True, errors="replace")
    arguments, cases = parse()
    if arguments.list:
        print(*(f"{case.group} {case.name}" for case in cases), sep="\n")
        return 0
    # Leaving by an exception stops the running case, which would otherwise keep the card.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        results = Results(arguments.results)
    except (OSError, ValueError) as error:
        print(f"run: cannot use {arguments.results} for the results: {error}", file=sys.stderr)
        return 2
    started = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="memweir-gpu-") as scratch:
        outcomes = Runner(arguments, results, scratch).run(cases)
    if arguments.junit:
        with arguments.junit as file:
            report.write_junit(outcomes, file)
    totals = Counter(outcome.verdict for outcome in outcomes)
    counts = ", ".join(f"{totals[word]} {word}" for word in ("passed", "failed", "skipped"))
    print(f"GPU suite: {counts} in {time.monotonic() - started:.0f} s")
    return 1 if totals["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
