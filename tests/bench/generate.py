"""Makes allocation programs for interpret.c, and smaller versions of them."""

import math
import random
from dataclasses import dataclass, fields, replace

KIB, MIB = 1 << 10, 1 << 20
PAGE = 4 * KIB
# Requested bytes, touched or not, so that an allocator which makes them all resident still fits.
MOST_LIVE = 768 * MIB
MOST_BLOCKS = 400_000
BANDS = [(8, 256), (64, 4 * KIB), (KIB, 64 * KIB), (16 * KIB, MIB), (256 * KIB, 16 * MIB)]
BANDS += [(4 * MIB, 400 * MIB), (8, 4 * MIB)]
# Rough nanoseconds on glibc. A model sizes the programs, so a seed means the same on any machine.
CALL_NS, BYTE_NS, FAULT_NS, WAKE_NS, THREAD_NS = 70, 0.1, 2000, 5000, 50_000


def spell(number):
    for unit, suffix in ((MIB, "M"), (KIB, "K")):
        if number % unit == 0:
            return f"{number // unit}{suffix}"
    return str(number)


@dataclass(frozen=True)
class Phase:
    """The defaults are the interpreter's, and are left out of the text."""

    size: tuple
    blocks: int = 1
    rounds: int = 1
    threads: int = 1
    life: str = "pool"
    via: str = "malloc"
    align: int = 64
    steps: int = 1
    touch: str = "dense"
    free: str = "fifo"
    by: str = "owner"
    keep: int = 0
    hold: int = 1
    idle: int = 0

    def __str__(self):
        words = ["size=" + "-".join(map(spell, sorted(set(self.size))))]
        return " ".join(words + [f"{name}={getattr(self, name)}" for name in self.departures()])

    def departures(self):
        """The default of each setting that has another value here."""
        return {
            field.name: field.default
            for field in fields(self)[1:]
            if getattr(self, field.name) != field.default
        }


def text(program):
    return "; ".join(map(str, program))


def between(rng, low, high):
    """Log-uniform, with two significant bits more than a power of two, to read well."""
    value = int(low * (high / low) ** rng.random())
    spare = max(value.bit_length() - 3, 0)
    return value >> spare << spare


def pick(rng, **weights):
    return rng.choices(list(weights), list(weights.values()))[0]


def draw_shape(rng):
    band = rng.choice(BANDS)
    sizes = sorted(between(rng, *band) for _ in range(rng.choice([1, 2, 2])))
    threads = rng.choice([1, 1, 1, 2, 3, 4, 6, 8, 8])
    via = pick(rng, malloc=8, calloc=2, aligned=2, grow=3, shrink=1)
    keep = rng.choice([0, 0, 0, 0, 1, 2, 10, 100])
    return Phase(
        size=(sizes[0], sizes[-1]),
        threads=threads,
        life=pick(rng, pool=4, phase=2, round=1),
        via=via,
        align=2 ** rng.choice([5, 6, 6, 8, 12, 12, 16, 21]) if via == "aligned" else 64,
        steps=between(rng, 1, 500) if via in ("grow", "shrink") else 1,
        touch=pick(rng, dense=3, sparse=1, ends=1),
        free=pick(rng, fifo=1, lifo=1, random=1, churn=2),
        by=pick(rng, owner=2, other=1) if threads > 1 else "owner",
        keep=keep,
        hold=rng.randint(1, 3) if keep else 1,
        idle=between(rng, 5, 100) if rng.random() < 0.12 else 0,
    )


def block_costs(phase):
    """A block's address space, its time in warm memory, and the time to fault it in."""
    least, most = phase.size
    mean = (most - least) / math.log(most / least) if most > least else least
    space = mean + (phase.align if phase.via == "aligned" else 16)
    calls = 1 + phase.steps * (phase.via in ("grow", "shrink"))
    marks = {"dense": math.inf, "sparse": calls + mean / (256 * KIB), "ends": calls}[phase.touch]
    # glibc clears a reused block, and copies one that cannot grow where it is.
    if phase.via in ("calloc", "grow") and mean < 32 * MIB:
        marks = math.inf
    touched = min(space, mean + 2 * PAGE, (marks + 1) * PAGE)
    copies = calls / 4 if phase.via == "grow" else 0
    warm = calls * CALL_NS + (copies + 1) * touched * BYTE_NS
    return space, warm, touched / PAGE * FAULT_NS + WAKE_NS * calls * (mean > 128 * KIB)


def draw_phase(rng, budget, room):
    """A phase of about `budget` nanoseconds, and the bytes that it holds."""
    while True:
        phase = draw_shape(rng)
        space, warm, cold = block_costs(phase)
        # A few blocks may all be drawn large.
        spare = room - phase.threads * phase.size[1]
        fit = int(min(budget / (warm + cold), spare / space, MOST_BLOCKS) / phase.threads)
        if fit >= 1:
            break
    # Memory shows in one large set, and time in many rounds of a small one.
    full, few = (max(fit * 0.8, 1), fit), (1, min(fit, 4))
    blocks = between(rng, *rng.choice([full, full, full, (1, fit), few]))
    count = blocks * phase.threads
    if count > 10_000:
        warm += 2 * CALL_NS
    trimmed = phase.free != "churn" and blocks * space > max(128 * KIB, 2 * phase.size[1])
    moves = phase.touch != "dense" and blocks > 4 and space > PAGE
    again = count * (warm + cold * (trimmed or moves or phase.size[1] >= 32 * MIB))
    again += phase.threads * (WAKE_NS * (phase.by == "other") + THREAD_NS * (phase.life == "round"))
    rounds = max(1, 1 + (budget - count * (warm + cold)) / again)
    return replace(phase, blocks=blocks, rounds=between(rng, rounds, rounds)), count * space


def make(seed, index):
    rng = random.Random(f"{seed}/{index}")
    count = rng.choice([1, 1, 2, 2, 2, 3, 3, 5])
    budget = between(rng, 70e6, 300e6) / count
    program, room = [], MOST_LIVE
    for _ in range(count):
        phase, held = draw_phase(rng, budget, room)
        program.append(phase)
        if phase.keep:
            room = max(room - held * math.ceil(phase.blocks / phase.keep) / phase.blocks, MIB)
    return tuple(program)


def simpler_phases(phase):
    for name, default in phase.departures().items():
        unused = {"via": {"align": 64, "steps": 1}, "keep": {"hold": 1}}.get(name, {})
        yield name, replace(phase, **{name: default}, **unused)
    least, most = phase.size
    if least < most:
        yield "one size", replace(phase, size=(most, most))
    for name in ("rounds", "blocks", "threads", "steps"):
        if getattr(phase, name) > 2:
            yield f"half {name}", replace(phase, **{name: getattr(phase, name) // 2})
    if least > 1:
        yield "half size", replace(phase, size=(least // 2, most // 2))


def shrink(program, still_fails, tries):
    """Asks `still_fails` at most `tries` times. A change that was refused is not tried again."""
    phases, refused = dict(enumerate(program)), set()

    def candidates():
        for at in phases if len(phases) > 1 else ():
            yield (at, "drop"), {other: phase for other, phase in phases.items() if other != at}
        for at, phase in phases.items():
            for change, simpler in simpler_phases(phase):
                if requested(simpler) <= max(requested(phase), MOST_LIVE):
                    yield (at, change), {**phases, at: simpler}

    for _ in range(tries):
        change, candidate = next((c for c in candidates() if c[0] not in refused), (None, None))
        if not change:
            break
        if still_fails(tuple(candidate.values())):
            phases = candidate
        else:
            refused.add(change)
    return tuple(phases.values())


def requested(phase):
    return phase.threads * phase.blocks * block_costs(phase)[0]
