"""Imports real packages in seeded random orders, and reports those that memweir harms."""

from __future__ import annotations

import argparse
import itertools
import os
import random
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Iterator, NamedTuple

from environments import MODULES, prepare
from packages import DONE, PACKAGES

HERE = Path(__file__).resolve().parent
TIMEOUT_S = 300

# How many packages an order takes, in turn. A heavy one costs a second or more to import.
LIGHT_COUNTS, HEAVY_COUNTS = [7], [2, 1, 0, 2]


class Order(NamedTuple):
    environment: str
    modules: list[str]

    def __str__(self) -> str:
        return f"{self.environment}: {' '.join(self.modules)}"


class Result(NamedTuple):
    works: bool
    output: str

    @property
    def clean(self) -> bool:
        return self.works and "memweir:" not in self.output


def hands(names: list[str], sizes: list[int], chance: random.Random) -> Iterator[list[str]]:
    """Deals from one shuffled deck after another, so that each name comes up about as often."""
    deck: list[str] = []
    for size in itertools.cycle(sizes):
        if len(deck) < size:
            deck += [name for name in chance.sample(names, len(names)) if name not in deck]
        yield deck[:size]
        del deck[:size]


def orders_for(environment: str, seed: int) -> Iterator[Order]:
    chance = random.Random(f"{seed} {environment}")
    heavy = [name for name in MODULES[environment] if PACKAGES[name].heavy]
    light = [name for name in MODULES[environment] if name not in heavy]
    dealt = hands(light, LIGHT_COUNTS, chance), hands(heavy, HEAVY_COUNTS, chance)
    for some, others in zip(*dealt):
        yield Order(environment, chance.sample(some + others, len(some + others)))


class Sweep:
    def __init__(self, folder: Path, launcher: Path, environments: list[str]) -> None:
        self.folder, self.launcher = folder, launcher
        self.pythons = {name: prepare(folder, name) for name in environments}

    def run(self, order: Order, *prefix: Path) -> Result:
        command = [*prefix, self.pythons[order.environment], HERE / "packages.py", *order.modules]
        environment = {**os.environ, "MPLCONFIGDIR": str(self.folder / "matplotlib")}
        for name in "LD_PRELOAD", "PYTHONDONTWRITEBYTECODE", "PYTHONOPTIMIZE":
            environment.pop(name, None)
        with tempfile.TemporaryDirectory() as scratch:
            try:
                result = subprocess.run(
                    [str(word) for word in command],
                    cwd=scratch,
                    env=environment,
                    capture_output=True,
                    text=True,
                    errors="replace",
                    timeout=TIMEOUT_S,
                )
            except subprocess.TimeoutExpired:
                return Result(False, f"still running after {TIMEOUT_S} s")
        works = result.returncode == 0 and DONE in result.stdout
        return Result(works, f"{result.stderr}status {result.returncode}")

    def check_each_alone(self, environment: str) -> None:
        """Also compiles the bytecode that the orders need, and none of the rest."""
        stamp = self.folder / environment / "sweep-checked"
        if stamp.exists() and stamp.stat().st_mtime > (HERE / "packages.py").stat().st_mtime:
            return
        orders = [Order(environment, [name]) for name in MODULES[environment]]
        results = [(order, self.run(order)) for order in orders]
        broken = [f"{order}\n{tail(result)}" for order, result in results if not result.works]
        if broken:
            sys.exit("\n".join(["memweir: these fail alone, without memweir:", *broken]))
        stamp.touch()

    def harms(self, order: Order) -> bool:
        return not self.run(order, self.launcher).clean and self.run(order).works

    def shrink(self, order: Order) -> Order:
        for name in order.modules:
            smaller = order._replace(modules=[other for other in order.modules if other != name])
            if self.harms(smaller):
                order = smaller
        return order

    def judge(self, order: Order) -> str:
        result = self.run(order, self.launcher)
        if result.clean:
            return "clean"
        if self.run(order).works:
            verdict = "harmed"
            detail = f"{tail(result)}\n  shrinks to {self.shrink(order)}"
        else:
            verdict = "rescued with a message" if result.works else "failed bare too"
            detail = tail(result)
        print(f"{verdict}: {order}\n{detail}", flush=True)
        return verdict


def tail(result: Result) -> str:
    return "\n".join(f"    {line}" for line in result.output.splitlines()[-8:])


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/sweep", description=__doc__)
    add = parser.add_argument
    add("--folder", type=Path, required=True, help="where the environments are kept")
    add("--orders", type=int, default=200, help="0 only installs; default: %(default)s")
    add("--seed", type=int, default=1, help="default: %(default)s")
    add("--jobs", type=int, default=1, help="orders to run at once; default: %(default)s")
    add("--only", choices=list(MODULES), action="append", help="use this environment")
    add("--launcher", type=Path, default=HERE.parents[1] / "scripts/memweir")
    arguments = parser.parse_args()
    if arguments.orders < 0 or arguments.jobs < 1:
        parser.error("--orders must be 0 or more, and --jobs 1 or more")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    environments = arguments.only or list(MODULES)
    launcher = arguments.launcher.resolve()
    try:
        # Builds memweir now, so that no order takes the build's messages for harm.
        subprocess.run([launcher, "--version"], check=True)
        sweep = Sweep(arguments.folder.resolve(), launcher, environments)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"memweir: {error}")

    sources = [orders_for(name, arguments.seed) for name in environments]
    orders = [next(sources[index % len(sources)]) for index in range(arguments.orders)]
    with ThreadPoolExecutor(arguments.jobs) as pool:
        list(pool.map(sweep.check_each_alone, environments))
        before = os.times()
        verdicts: Counter[str] = Counter()
        for done, verdict in enumerate(pool.map(sweep.judge, orders), 1):
            verdicts[verdict] += 1
            if done % 10 == 0:
                print(f"{done} done, {verdicts['harmed']} harmed", file=sys.stderr, flush=True)
    after = os.times()
    if orders:
        uses = Counter(name for order in orders for name in order.modules)
        seconds = after.children_user - before.children_user
        seconds += after.children_system - before.children_system
        print(
            f"{len(orders)} orders of {len(uses)} packages, each in {min(uses.values())} or more, "
            f"{seconds / 60:.1f} CPU-minutes: "
            + ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
        )
    return 1 if verdicts["harmed"] else 0


if __name__ == "__main__":
    sys.exit(main())
