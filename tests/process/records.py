"""Makes up records, by docs/record-format.md."""

import functools
import struct

MIB, GIB = 1 << 20, 1 << 30
HEADER = b"memweir rec\n" + struct.pack("<I", 1)
START = 1_700_000_000_000
RUNNING, EXITED, SIGNALLED = range(3)
UNDECIDED, RECOVERED, FINAL = range(3)
SPIKE, GROWTH, FULL = 3, 4, 5
PYTORCH = 1


def raw(text):
    return text if isinstance(text, bytes) else text.encode()


def section(tag, items=(), key=0):
    return packed_section(tag, key, len(items[0]) if items else 0, len(items), b"".join(items))


@functools.lru_cache(maxsize=64)
def packed_section(tag, key, item_size, count, body):
    heading = struct.pack("<4I", tag, key, item_size, count)
    checksum = 0xCBF29CE484222325
    for byte in heading + body:
        checksum = (checksum ^ byte) * 0x100000001B3 % 2**64
    return heading + struct.pack("<Q", checksum) + body


def gpu(ordinal=0, card=None, peak=GIB, total=16 * GIB, name="Card"):
    uuid = f"GPU-{ordinal if card is None else card}"
    numbers = (ordinal, total, peak, 0, peak, 500, 10, 9)
    return struct.pack("<8Q64s48s", *numbers, raw(name), raw(uuid))


def failure(ms=900, site=1, outcome=FINAL, cause=FULL, framework=0, neighbour="other"):
    own = (0, 15 * GIB) if framework else (15 * GIB, 0)
    numbers = [ms, 0, GIB, site, outcome, cause, 16 * GIB, MIB, *own, framework, 0, 0, 500 * MIB]
    numbers += [15 * GIB, ms, 523 * MIB, 1, 0, 0, 0, 0, 0]
    holders = struct.pack("<2I2Q", 0, site, 15 * GIB, 7).ljust(5 * 24, b"\0")
    neighbours = struct.pack("<2Q48s", 99, 523 * MIB, raw(neighbour)).ljust(4 * 64, b"\0")
    return struct.pack("<23Q40s", *numbers, b"cuMemAlloc") + holders + neighbours


def bad_free(count=1, what="static data"):
    return struct.pack("<3Q16s160s", 100, 1, count, b"free", raw(what))


@functools.lru_cache(maxsize=8)
def stacks(file, function, count, depth):
    """Site N is at line N."""
    strings = b"\0" + raw(file) + b"\0" + raw(function) + b"\0"
    sites = [bytes(592)]
    for line in range(1, count + 1):
        frames = struct.pack("<4IQ", 1, 1, len(raw(file)) + 2, line, 0) * depth
        sites.append(struct.pack("<4I576s", 0, 0, depth, 0, frames))
    return packed_section(4, 0, 1, len(strings), strings) + section(5, sites)


def samples(rows):
    """Each row is the time, live, cached and others."""
    return [struct.pack("<5Q", *row, row[1]) for row in rows]


def record(
    pid=100,
    rank=-1,
    start=START,
    length=1000,
    state=EXITED,
    status=0,
    framework=0,
    limit=0,
    host="node",
    boot_id="elsewhere",
    name="python",
    is_command=True,
    gpus=(),
    failures=(),
    bad_frees=(),
    host_samples=((0, 50 * MIB, 0, 0),),
    gpu_samples=((0, GIB, 0, 0),),
    file="train.py",
    function="step",
    sites=3,
    depth=1,
    later_fields=b"",
):
    host_peak = max(row[1] for row in host_samples)
    numbers = (pid, rank, start, 1, length, state, status, framework, limit, 64 * GIB, host_peak)
    texts = (raw(host), raw(boot_id), b"0.1.0", raw(name), raw(name) + b" " + raw(file))
    process = struct.pack("<Qq9Q72s40s16s16s256sQ", *numbers, *texts, is_command)
    holders = [struct.pack("<2I2Q", 0, site, GIB // site, 1) for site in range(1, sites + 1)]
    return b"".join(
        [
            HEADER,
            section(1, [process + later_fields]),
            section(2, gpus),
            section(3, failures),
            stacks(file, function, sites, depth),
            section(6, holders if gpus else []),
            section(7, bad_frees),
            section(8, samples(host_samples)),
            *(section(9, samples(gpu_samples), key) for key in range(len(gpus))),
            section(0),
        ]
    )


def write(folder, *records):
    folder.mkdir(exist_ok=True)
    for number, content in enumerate(records):
        (folder / f"{number}.mwr").write_bytes(content)
    return folder
