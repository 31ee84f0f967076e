"""Seeded allocation traces in the shapes that GPU programs have, and variants of any trace."""

import random

from replay import MIB, Trace


class Recorder:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.events = []

    def allocate(self, size):
        self.events.append((len(self.events), max(int(size), 1)))
        return len(self.events) - 1

    def free(self, *blocks):
        self.events += [(block, 0) for block in blocks]

    def size_between(self, low, high):
        """Every power of two is as likely."""
        return int(low * (high / low) ** self.random.random())


def train(out, widths, lengths):
    """Activations pile up on the way forward, and are traded for gradients on the way back."""
    for width in widths * 3:
        out.allocate(width * 1024)
    for length in lengths:
        saved, gradients = [], []
        for width in widths:
            scratch = out.allocate(2 * width * length)
            saved.append([out.allocate(size) for size in (width * length, 4 * length, width)])
            out.free(scratch)
        for width in reversed(widths):
            incoming = out.allocate(width * length)
            gradients += [out.allocate(width * 1024), out.allocate(width)]
            out.free(incoming, *saved.pop())
        for width in widths:
            out.free(out.allocate(width * 1024))
        out.free(*gradients)


def fixed_batches(out):
    train(out, [out.size_between(256, 32768) for _ in range(40)], [4096] * 8)


def varying_batches(out):
    widths = [out.random.choice((3072, 12288)) for _ in range(4)] * 12
    train(out, widths, [8 * out.random.randrange(128, 1024) for _ in range(30)])


def recurrent_steps(out):
    """Hundreds of small tensors, of a new size at each step, lie under a few large ones."""
    for _ in range(30):
        rows = out.random.randrange(8, 64)
        saved = [out.allocate(rows * width) for _ in range(60) for width in (1024, 4096, 12288)]
        out.free(*[out.allocate(rows * MIB) for _ in range(4)], *reversed(saved))


def growing_cache(out):
    """Text generation: each layer's keys and values are copied into a longer tensor."""
    out.allocate(1000 * MIB)
    for _ in range(3):
        caches = [out.allocate(1) for _ in range(16)]
        start = out.random.randrange(20, 400)
        for length in range(start, start + 60):
            for layer, old in enumerate(caches):
                scratch = [out.allocate(16384), out.allocate(128 * length)]
                caches[layer] = out.allocate(16384 * length)
                out.free(old, *scratch)
        out.free(*caches)


def image_pipeline(out):
    """Pictures of any size pass through a few filters, and several are in flight."""
    waiting = []
    for _ in range(600):
        pixels = out.random.randrange(300, 4000) * out.random.randrange(300, 3000)
        image = out.allocate(3 * pixels)
        for depth in (12, 12, 4, 1):
            scratch, result = out.allocate(4096), out.allocate(depth * pixels)
            out.free(image, scratch)
            image = result
        waiting.append(image)
        if len(waiting) > 8:
            out.free(waiting.pop(0))


def random_lifetimes(out):
    """A server: sizes and lifetimes have no pattern."""
    live = []
    for _ in range(8000):
        live.append(out.allocate(out.size_between(256, 64 * MIB)))
        if len(live) > 300:
            out.free(live.pop(out.random.randrange(len(live))))


def changing_phases(out):
    """Each phase has sizes of its own, so what the last one left behind is of no use."""
    for _ in range(4):
        sizes = [out.size_between(4096, 200 * MIB) for _ in range(12)] * 5
        for _ in range(15):
            out.free(*[out.allocate(size) for size in sizes])


SHAPES = (
    fixed_batches,
    varying_batches,
    recurrent_steps,
    growing_cache,
    image_pipeline,
    random_lifetimes,
    changing_phases,
)


def make(shape, seed=0):
    recorder = Recorder(seed)
    shape(recorder)
    return Trace(shape.__name__, recorder.events)


def scaled(trace, factor):
    events = [(block, size and max(int(size * factor), 1)) for block, size in trace.events]
    return Trace(f"{trace.name} x{factor}", events)


def shuffled(trace, seed=0):
    """Moves each event by up to 16 places. A free still follows its allocation."""
    shuffler, allocated_at, places = random.Random(seed), {}, []
    for index, (block, _) in enumerate(trace.events):
        place = max(index + 16 * shuffler.random(), allocated_at.get(block, 0))
        allocated_at[block] = place
        places.append((place, index))
    return Trace(f"{trace.name} shuffled", [trace.events[index] for _, index in sorted(places)])
