"""What --tensors adds to a tensor and to a step, on the simulated GPU. See record.py for how."""

import statistics

from harness import build
from sections.record import race, simulated, start

ONLY_WHEN_NAMED = True
DEPTHS = (1, 5, 12)


def time_pairs(rounds, environment):
    program = ["tensor_pairs.py", build("libtensor_pairs.so", "tensor_pairs.c", "-shared", "-fPIC")]
    with start(["--tensors=off"], environment, program) as off, start(
        [], environment, program
    ) as on:

        def turn(job):
            job.stdin.write("go\n")
            return [float(word) for word in job.stdout.readline().split()]

        return [(turn(off), turn(on)) for _ in range(3 * rounds)]


def run(rounds):
    environment = simulated()
    print("\nTensors: nanoseconds for an allocation and its free, in memweir's hooks and PyTorch's")
    samples = time_pairs(rounds, environment)
    for at, depth in enumerate(DEPTHS):
        off, on = (statistics.median(sample[side][at] for sample in samples) for side in (0, 1))
        print(f"  {depth:2} modules deep: {off:5.0f} with --tensors=off, {on:5.0f} by default")
    pairs = [race(environment, ["--tensors=off"], []) for _ in range(rounds)]
    low, middle, high = statistics.quantiles([b / a for a, b in pairs], method="inclusive")
    print(f"  CPU time of a step, over --tensors=off: {middle:.3f}  [{low:.3f}, {high:.3f}]")
